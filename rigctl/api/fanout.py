from rigctl.api.base import Api, Mode


class FanoutApi(Api[Mode]):
    group = "queue"
