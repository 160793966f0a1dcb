from rigctl.api.base import Api, Mode


class BoardApi(Api[Mode]):
    group = "board"
