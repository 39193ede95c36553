"""The support team's tools. This file says what each one does; sayso.yaml says who may allow it.

Habits worth copying:

- Write docstrings for Claude: what the tool does, when to use it, and what it does not do.
- Put limits in the types. Arguments that break them go back to Claude and never reach a card.
- Raise `ToolError` only when you know that nothing happened. Let any other error through, and
  Sayso reports the outcome as unknown instead of guessing.
- Save `ctx.idempotency_key` together with the effect. A second attempt is then harmless, and
  `verify` can tell after a crash whether the first one got through.
"""

import os
from decimal import Decimal
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from typing import Annotated

import aiosmtplib
from pydantic import Field
from shop import Order, Shop, Status, open_shop

from bot import Info, ToolContext, ToolError, tool

OrderId = Annotated[str, Field(pattern=r"^[A-Z]-[0-9]{4}$", description="Such as A-1042.")]
Dollars = Annotated[
    Decimal, Field(gt=0, max_digits=8, decimal_places=2, description="US dollars, such as 19.99.")
]
Reason = Annotated[
    str, Field(min_length=1, max_length=300, description="Why, in a sentence, for the records.")
]
Address = Annotated[
    str,
    Field(
        pattern=r"^[\w.+'-]+@[\w-]+(\.[\w-]+)+$",
        max_length=254,
        description="One email address, without a name.",
    ),
]


def find(shop: Shop, order_id: str) -> Order:
    if order := shop.order(order_id):
        return order
    raise ToolError(f"There is no order {order_id}. Try search_orders.")


@tool(kind="data")
def lookup_order(order_id: OrderId) -> Order:
    """Look up one order: its customer, items and status, what was paid and what was refunded.

    Use it before changing an order. If you have no order id, use search_orders.
    """
    with open_shop() as shop:
        return find(shop, order_id)


@tool(kind="data")
def search_orders(text: str = "", status: Status | None = None) -> list[Order]:
    """Find orders by customer, item, shipment or status.

    Args:
        text: One phrase to find in the order id, customer's email address, items or note.
        status: Return only orders with this status.
    """
    with open_shop() as shop:
        return shop.search(text.strip(), status)


@tool(kind="action", title="Refund ${amount} on order {order_id}")
def refund_order(order_id: OrderId, amount: Dollars, reason: Reason, ctx: ToolContext) -> str:
    """Refund part or all of an order to the customer's card.

    Look the order up first: at most `paid` minus `refunded_so_far` can be refunded.
    It neither cancels the order nor tells the customer.
    """
    with open_shop() as shop:
        order = find(shop, order_id)
        if not shop.has_recorded(ctx.idempotency_key):
            left = order.paid - order.refunded_so_far
            if amount > left:
                raise ToolError(f"Only ${left} of order {order.id} is left to refund.")
            shop.record(ctx.idempotency_key, "refund", order.id, reason, amount)
    return f"Refunded ${amount:.2f} of order {order.id} to {order.customer}."


@refund_order.preview
def refund_facts(order_id: str) -> dict[str, object]:
    """Shown on the card. If a fact changes, votes are void, unless the fact is only `Info`."""
    order = lookup_order(order_id)
    return {
        "customer": order.customer,
        "paid": order.paid,
        "refunded_so_far": order.refunded_so_far,
        "status": Info(order.status),
    }


@tool(kind="action", title="Cancel order {order_id}")
def cancel_order(order_id: OrderId, reason: Reason, ctx: ToolContext) -> str:
    """Cancel an order that has not shipped yet. It returns no money: use refund_order for that."""
    with open_shop() as shop:
        order = find(shop, order_id)
        if not shop.has_recorded(ctx.idempotency_key):
            if order.status not in ("processing", "delayed"):
                raise ToolError(f"Order {order.id} was already {order.status}.")
            shop.record(ctx.idempotency_key, "cancel", order.id, reason)
    return f"Cancelled order {order.id}. ${order.paid - order.refunded_so_far} is left to refund."


@cancel_order.preview
def cancel_facts(order_id: str) -> dict[str, object]:
    order = lookup_order(order_id)
    return {"customer": order.customer, "items": order.items, "status": order.status}


@tool(kind="action", title="Charge ${amount} to the card for order {order_id}")
def charge_card(order_id: OrderId, amount: Dollars, reason: Reason, ctx: ToolContext) -> str:
    """Charge an extra amount to the card that paid for an order, say for express delivery.

    Use it only when the customer has agreed to the charge. It cannot charge any other card.
    """
    with open_shop() as shop:
        order = find(shop, order_id)
        if not shop.has_recorded(ctx.idempotency_key):
            if order.status == "cancelled":
                raise ToolError(f"Order {order.id} was cancelled, so it cannot be charged.")
            if order.card == "expired":
                raise ToolError(f"The card for order {order.id} has expired.")
            shop.record(ctx.idempotency_key, "charge", order.id, reason, amount)
    return f"Charged ${amount:.2f} to {order.card} for order {order.id}."


@charge_card.preview
def charge_facts(order_id: str) -> dict[str, object]:
    order = lookup_order(order_id)
    return {"customer": order.customer, "card": order.card, "paid": order.paid}


@refund_order.verify
@cancel_order.verify
@charge_card.verify
def was_recorded(ctx: ToolContext) -> bool:
    """Asked after a crash or a timeout. The key was saved with the effect, or neither was."""
    with open_shop() as shop:
        return shop.has_recorded(ctx.idempotency_key)


@tool(kind="action", title="Email {to}")
async def send_email(
    to: Address,
    subject: Annotated[str, Field(min_length=1, max_length=200, description="One line.")],
    body: Annotated[str, Field(min_length=1, max_length=2500, description="Plain text.")],
) -> str:
    """Send an email to one person, from the support address. It cannot be taken back.

    Write the finished message, in the customer's language. Say that a refund or a cancellation
    was made only if it was.
    """
    server, message = mail_server(), compose(to, subject, body)
    try:
        await server.connect()
    except (aiosmtplib.SMTPException, OSError) as error:
        raise ToolError(f"Could not connect or log in to SMTP_HOST: {error}") from error
    # From here on, a lost connection or a timeout is not a ToolError: the mail may have gone.
    async with server:
        try:
            await server.send_message(message)
        except (
            aiosmtplib.SMTPNotSupported,
            aiosmtplib.SMTPSenderRefused,
            aiosmtplib.SMTPRecipientsRefused,
            aiosmtplib.SMTPDataError,
        ) as error:
            raise ToolError(f"The mail server refused the email: {error}") from error
    return f"The mail server accepted the email to {to}."


def mail_server() -> aiosmtplib.SMTP:
    host, port = setting("SMTP_HOST"), os.environ.get("SMTP_PORT") or "587"
    if not port.isdecimal() or int(port) > 65535:
        raise ToolError("Email is not set up: SMTP_PORT must be a port number, such as 587.")
    username = os.environ.get("SMTP_USERNAME") or None
    tls = int(port) == 465
    return aiosmtplib.SMTP(
        hostname=host,
        port=int(port),
        username=username,
        password=setting("SMTP_PASSWORD") if username else None,
        use_tls=tls,
        start_tls=True if username and not tls else None,  # never send a password in the clear
        timeout=15,
    )


def compose(to: str, subject: str, body: str) -> EmailMessage:
    # The email package decodes "=?...?=" in a header, which could hide a line break from the card.
    if any(text.splitlines() != [text] or "=?" in text for text in (to, subject)):
        raise ToolError('The address and the subject must each be one line, without "=?".')
    sender = setting("SMTP_FROM")
    _, _, domain = parseaddr(sender)[1].partition("@")
    if not domain:
        raise ToolError("Email is not set up: SMTP_FROM must be an email address.")
    message = EmailMessage()
    message["From"] = sender
    message["To"] = to
    message["Subject"] = subject
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain=domain)
    message.set_content(body, cte="quoted-printable")
    return message


def setting(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise ToolError(f"Email is not set up: set {name} in the bot's environment or .env file.")
