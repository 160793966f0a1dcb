from rigctl.api.base import Api, Mode


class MailboxApi(Api[Mode]):
    group = "queue"
