"""Schemathesis: whatever is sent, valid or not, the reply is no 500 and fits its schema."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import response_schema_conformance

from rigctl.api import GROUPS
from tests.support.docs import ROOT
from tests.support.postgres import free_port

TORTURE = bool(os.environ.get("RIG_TORTURE"))
SCHEMA = schemathesis.openapi.from_path(ROOT / "schemas/openapi.json")
# It would have the daemon look at tmux sockets that are not this test's.
LEFT_OUT = "/v1/route.attach"


@pytest.mark.parametrize("group", [*GROUPS, "batch"])
def test_no_request_is_a_server_error(rig, group):
    port = free_port()
    rig.restart(f'listen = "127.0.0.1:{port}"')
    rig.human.pool.init("jobs@shop", items=["One"])
    token = rig.human.token.issue(seat="human", scope="admin").secret

    def real_names():
        """Made-up names are refused at once, so half of the requests get real ones."""
        seats = dict.fromkeys(("destination", "to", "target", "seat"), "qa@shop")
        return seats | {"id": rig.claimed(), "rig": "shop", "name": "jobs", "force": True}

    for path, methods in SCHEMA.items():
        ours = path.removeprefix("/v1/").partition(".")[0] == group
        if not ours or path == LEFT_OUT or "post" not in list(methods):
            continue
        cases = [methods["POST"].as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(
            max_examples=100 if TORTURE else 4,
            derandomize=not TORTURE,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(cases), st.booleans())
        def send(case, realistic):
            if isinstance(case.body, dict):
                if realistic:
                    case.body |= {k: v for k, v in real_names().items() if k in case.body}
                if case.path.endswith(("wait", "watch")):
                    case.body["timeout"] = 0
                if "wait" in case.body:
                    case.body["wait"] = 0
            case.headers = {"Authorization": f"Bearer {token}"}
            response = case.call(f"http://127.0.0.1:{port}", timeout=60)
            assert response.status_code != 500, (case.path, case.body, response.text)
            case.validate_response(response, checks=[response_schema_conformance])

        send()
    assert rig.human.audit.verify().ok
