"""The demo's workspace: the people whom the support starter's policy names, and things to ask."""

from bot.playground.slack import SlackStandIn

PROMPTS = (
    "order A-1042 arrived broken, refund it and email the customer",
    "cancel order A-1043",
    "charge $12 to A-1046 for express delivery",
    "find delayed orders",
    "주문 A-1048이 파손됐어요. 환불하고 고객에게 메일을 보내 주세요",
)
FOLLOW_UPS = ("make it $40 instead",)

_ROLES = {
    "U0AGENT": "Support agent",
    "U0LEAD": "Support lead",
    "U0LEAD2": "Second lead",
    "U0FINANCE": "Finance",
    "U0CONTROLLER": "Controller",
    "U0GUEST": "Guest",
}


def populate(slack: SlackStandIn) -> None:
    slack.add_channel("C0SUPPORT", "support")
    slack.add_channel("C0APPROVALS", "approvals")
    for id, role in _ROLES.items():
        user = slack.add_user(id, role, guest=id == "U0GUEST")
        user.email = f"{user.handle}@shop.example"
        slack.dm(id)
    slack.add_group("S0LEADS", "support-leads", ["U0LEAD", "U0LEAD2"])
    slack.add_group("S0FINANCE", "finance", ["U0FINANCE", "U0CONTROLLER"])
