from rigctl.api.base import Api, Mode


class StreamApi(Api[Mode]):
    group = "stream"
