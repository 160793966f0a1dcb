from rigctl.api.base import Api, Mode


class ProjectApi(Api[Mode]):
    group = "project"
