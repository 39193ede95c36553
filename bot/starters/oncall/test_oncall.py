"""Run with `pytest`. The bot and its policy are real; Slack, Claude and kubectl are not."""

import os
from pathlib import Path

import pytest

from bot.testing import Sayso, call

KUBECTL = """#!/bin/sh
case "$1" in
  get) echo '{"spec": {"replicas": 3, "template": {"spec": {"containers": [{"image": "v2"}]}}}}' ;;
  *) echo "ran: kubectl $*" ;;
esac
"""


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    kubectl = tmp_path_factory.mktemp("bin") / "kubectl"
    kubectl.write_text(KUBECTL)
    kubectl.chmod(0o755)
    path = f"{kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    with Sayso(Path(__file__).with_name("sayso.yaml"), env={"PATH": path}) as sayso:
        yield sayso


def test_staging_is_changed_unasked(sayso):
    restart = call("restart_deployment", namespace="staging", deployment="web")
    [result] = sayso.mention("restart web in staging", restart).results()
    assert "ran: kubectl rollout restart deployment/web --namespace=staging" in result.text


def test_production_waits_for_approval(sayso):
    scale = call("scale_deployment", namespace="production", deployment="web", replicas=5)
    thread = sayso.mention("web needs five replicas", scale)
    card = thread.card("Scale web in production to 5")
    assert "current_replicas: 3" in card.text

    card.approve()
    [result] = thread.results()
    assert "ran: kubectl scale deployment/web --namespace=production --replicas=5" in result.text
