from rigctl.api.base import Api, Mode


class RouteApi(Api[Mode]):
    group = "route"
