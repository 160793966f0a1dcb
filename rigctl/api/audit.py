from rigctl.api.base import Api, Mode


class AuditApi(Api[Mode]):
    group = "audit"
