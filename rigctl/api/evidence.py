from rigctl.api.base import Api, Mode


class EvidenceApi(Api[Mode]):
    group = "queue"
