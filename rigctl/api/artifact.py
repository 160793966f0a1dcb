from rigctl.api.base import Api, Mode


class ArtifactApi(Api[Mode]):
    group = "artifact"
