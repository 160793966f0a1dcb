"""Custom views in tests. On PostgreSQL they need their login first."""

from pathlib import Path

import pytest

ADMIN = {"admin_user": "keeper", "admin_password": "p@ss/word of the keeper"}


def add_admin(postgres):
    """A user that may create roles, and is no superuser, as on a managed server."""
    if not postgres.sql("SELECT 1 FROM pg_roles WHERE rolname = 'keeper'"):
        postgres.sql(f"CREATE ROLE keeper LOGIN CREATEROLE PASSWORD '{ADMIN['admin_password']}'")


def allow_custom_views(rig, postgres):
    add_admin(postgres)
    rig.human.view.setup_login(**ADMIN)
    rig.settings = Path(rig.home.config).read_text()


@pytest.fixture
def views(request, engine):
    """Makes the test's `rig` or `live` ready for custom views."""
    if engine:
        rig = request.getfixturevalue("live" if "live" in request.fixturenames else "rig")
        allow_custom_views(rig, request.getfixturevalue("postgres"))


def select(rig, sql, **options):
    """Register a view as dev@shop and run it."""
    rig.dev.view.register(name="mine", definition=sql)
    return rig.dev.view.show("mine", **options)
