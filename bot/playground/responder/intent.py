"""Guesses from keywords, in English or Korean, what a person is asking for."""

import re
from dataclasses import dataclass
from typing import Literal, Self

Language = Literal["en", "ko"]

_ACTIONS = {
    "cancel_order": r"\bcancel\b|취소",
    "refund_order": r"\brefund\b|환불",
    "charge_card": r"\bcharge\b|청구",
    "send_email": r"\be?-?mail\b|메일",
}
_NOT_AN_ORDER = r"^(?:what|where|why|when|who|how|has|was|is|did)\b.*|\b(?:don.t|do not|no) \w+"
_AMENDS = r"\binstead\b|\b(?:make|change) it\b|대신|바꿔|변경"
_AMOUNT = r"\$(\d[\d,]*(?:\.\d+)?)|(\d[\d,]*(?:\.\d+)?) ?(?:dollars|달러)"
_ORDER_ID = r"\b([A-Z]-\d{4})\b"
_STATUS = r"\b(processing|delayed|shipped|delivered|cancelled)\b"
_SHIPMENT_OR_CUSTOMER = r"\b(SH-\d+|[\w.+-]+@[\w-]+(?:\.[\w-]+)+)"
_SEARCH = r"\b(?:search|find|list)\b(.*)|(.*?)(?:주문[을은]? ?)?(?:검색|찾아)"
_FILLER = r"\b(?:me|all|the|an?|any|orders?|for|with|of|from|that|are|please)\b|[?!\"“”]|\.$"


@dataclass(frozen=True)
class Intent:
    language: Language
    actions: list[str]
    amends: bool
    amount: str | None
    order_id: str | None
    search: dict[str, str] | None
    """The arguments for `search_orders`, if the request calls for it."""
    text: str

    @property
    def bulk_action(self) -> str | None:
        """The tool to call on every order of a shipment, if that is the request."""
        shipment = (self.search or {}).get("text", "").upper().startswith("SH-")
        one = self.actions in (["refund_order"], ["cancel_order"])
        return self.actions[0] if shipment and one else None

    @classmethod
    def of(cls, request: str) -> Self:
        text = re.sub(r"(?<!\S)@Sayso[,:]?", "", request).strip()
        orders = _without(_NOT_AN_ORDER, text)
        amount = _find(_AMOUNT, text)
        return cls(
            language="ko" if re.search("[가-힣]", text) else "en",
            actions=[tool for tool, words in _ACTIONS.items() if _find(f"({words})", orders)],
            amends=bool(amount and _find(f"({_AMENDS})", text)),
            amount=amount and amount.replace(",", ""),
            order_id=order_id_in(text),
            search=_search(text),
            text=text,
        )


def order_id_in(text: str) -> str | None:
    found = _find(_ORDER_ID, text)
    return found and found.upper()


def _search(text: str) -> dict[str, str] | None:
    if exact := _find(_SHIPMENT_OR_CUSTOMER, text):
        return {"text": exact}
    if (phrase := _find(_SEARCH, text)) is None:
        return None
    arguments = {"text": " ".join(_without(f"{_FILLER}|{_STATUS}", phrase).split())}
    status = _find(_STATUS, phrase)
    return arguments | ({"status": status.lower()} if status else {})


# ASCII, so that a word still ends where a Korean particle follows it with no space.
_FLAGS = re.IGNORECASE | re.ASCII


def _find(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, _FLAGS)
    return found[found.lastindex or 0] if found else None


def _without(pattern: str, text: str) -> str:
    return re.sub(pattern, "", text, flags=_FLAGS)
