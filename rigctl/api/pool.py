from rigctl.api.base import Api, Mode


class PoolApi(Api[Mode]):
    group = "pool"
