from rigctl.api.base import Api, Mode


class TokenApi(Api[Mode]):
    group = "token"
