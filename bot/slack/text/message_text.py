"""One reader for every form of Slack message: its text, blocks, attachments and files.

Slack adds shapes without notice, so whatever is unknown or malformed reads as nothing.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

_TOKEN_OR_ENTITY = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>|&(?:amp|lt|gt);")
_SCHEME = re.compile(r"^(?:[a-z][a-z0-9+.-]*://|mailto:|tel:)", re.IGNORECASE)
_DECORATION = re.compile(r"^[> \t]{0,40}(?:\d+|[a-z]|[ivx]+)\. |[\W_]", re.MULTILINE)
_STYLES = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}
_CONTENT = (
    *("hero_image", "title", "rich_text_title", "subtitle", "label", "name", "caption"),
    *("text", "body", "description", "details", "output", "subtext", "fields"),
    *("elements", "element", "blocks", "child_blocks", "block", "rows", "items", "tasks"),
    *("option_groups", "options", "hint", "sources", "accessory", "actions"),
    *("author_name", "provider_name", "connected_identity", "connected_context"),
)
"""The fields of blocks and their elements that hold what is shown, in the order that it is."""
_ENTERED = ("initial_value", "initial_date", "initial_time", "initial_option", "initial_options")
_FILE_ID = re.compile(r"(?:^|-|/)(F[A-Z0-9]{8,})(?:/|$)")
_MOST_BLOCKS = 50
"""In one message, by Slack's rules."""
_LONGEST_NAME = 80
"""Of a channel, by Slack's rules."""


def plain_text(message: Mapping[str, Any], names: Mapping[str, str], zone: tzinfo = UTC) -> str:
    """What a person reading the message would learn. `names` maps user ids to names."""
    text = _Reader(names, zone).read(message)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mentioned_users(message: Mapping[str, Any]) -> set[str]:
    """The ids that `plain_text` wants names for, those in quoted messages included."""
    reader = _Reader({})
    reader.read(message)
    return reader.users


def shown_files(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Its own, those of a message that it forwards, and its images, wherever they are kept."""
    reader = _Reader({})
    reader.read(message)
    attachments = _items(message, "attachments")
    forwarded = [file for attachment in attachments for file in _items(attachment, "files")]
    # Slack lets a block show only a file that its author can see.
    images = [{"id": id, "file_access": "check_file_info"} for id in dict.fromkeys(reader.images)]
    # An app can write any attachment, and so name any file. Those get no address to fetch.
    if message.get("bot_id") or message.get("bot_profile"):
        own = _Reader({})
        own.read({"blocks": message.get("blocks")})
        forwarded = [{"name": _string(file, "name")} for file in forwarded]
        images = [image if image["id"] in own.images else {"id": image["id"]} for image in images]
    files = [file for file in _items(message, "files") + forwarded if isinstance(file, dict)]
    listed = {_string(file, "id") for file in files}
    outside = [{"name": name, "is_external": True} for name in dict.fromkeys(reader.outside_images)]
    return files + [image for image in images if image["id"] not in listed] + outside


class _Reader:
    def __init__(self, names: Mapping[str, str], zone: tzinfo = UTC) -> None:
        self.users: set[str] = set()
        self.images: list[str] = []
        self.outside_images: list[str] = []
        self._names = names
        self._zone = zone
        self._labels: dict[str, str] = {}  # `text` names channels and groups; blocks have only ids

    def read(self, message: Mapping[str, Any]) -> str:
        try:
            return self._message(message).strip()
        except RecursionError:
            return self._mrkdwn(message.get("text"))

    def _message(self, message: object) -> str:
        if _get(message, "subtype") == "message_changed":
            message = _get(message, "message")
        return _lines(
            self._body(_get(message, "text"), _items(message, "blocks")),
            *map(self._attachment, _items(message, "attachments")),
            *map(_file, _items(message, "files")),
        )

    def _body(self, mrkdwn: object, blocks: list[object]) -> str:
        """`text` may be a copy of the blocks, a summary of them, or something else again."""
        text = self._mrkdwn(mrkdwn)
        in_text = _letters_and_digits(text)
        parts = [self._block(block) for block in blocks]
        if any(parts) and in_text in _letters_and_digits(_lines(*parts)):
            return _lines(*parts)
        # Each comparison reads the whole text, so their number is bounded.
        additions = [
            part for part in parts[:_MOST_BLOCKS] if _letters_and_digits(part) not in in_text
        ]
        return _lines(text, *additions, *parts[_MOST_BLOCKS:])

    def _attachment(self, attachment: object) -> str:
        def read(key: str, node: object = attachment) -> str:
            return self._mrkdwn(_get(node, key))

        blocks = _items(attachment, "blocks") + [
            block
            for shared in _items(attachment, "message_blocks")
            for block in _items(_get(shared, "message"), "blocks")
        ]
        link = _string(attachment, "title_link")
        image = _string(attachment, "image_url")
        if not _get(attachment, "from_url"):  # In a page's preview, a thumbnail is the site's logo.
            image = image or _string(attachment, "thumb_url")
        if image:
            self.outside_images.append(_last_segment(image))
        content = _lines(
            _link(link, read("title")) if link else read("title"),
            self._body(_get(attachment, "text"), blocks),
            *(
                _join(": ", [read("title", field), read("value", field)])
                for field in _items(attachment, "fields")
            ),
            *map(_file, _items(attachment, "files")),
            image and _note("image", image),
            *(_note("button", read("text", action)) for action in _items(attachment, "actions")),
        )
        author = read("author_name") or read("author_subname") or read("service_name")
        if _get(attachment, "is_share") or _get(attachment, "is_msg_unfurl"):
            author = f"[shared message from {author or 'someone'}]"
        quoted = _lines(author, content or read("fallback"), read("footer"))
        return _lines(read("pretext"), _quote(quoted))

    def _block(self, node: object) -> str:
        match node:
            case str():
                return node
            case list():
                return _lines(*map(self._block, node))
            case {"type": "mrkdwn", "text": text}:
                return self._mrkdwn(text)
            case {"type": "plain_text", "text": str(text)}:
                return _unescape(text)
            case {"type": "markdown" | "raw_text", "text": str(text)}:
                return text
            case {"type": "raw_number"}:
                return _string(node, "text") or _number(_get(node, "value"))
            case {"type": "rich_text_section"}:
                return self._spans(node)
            case {"type": "rich_text_quote"}:
                return _quote(self._spans(node))
            case {"type": "rich_text_preformatted"}:
                return f"```\n{self._spans(node)}\n```"
            case {"type": "rich_text_list"}:
                return self._list(node)
            case {"type": "table" | "data_table", "rows": list(rows)}:
                lines = (self._row(row) for row in rows if isinstance(row, list))
                return _lines(self._block(_get(node, "caption")), *lines)
            case {"type": "data_visualization", "chart": chart}:
                return _lines(_note("chart", self._block(_get(node, "title"))), _chart(chart))
            case {"type": "image"}:
                return _lines(self._block(_get(node, "title")), self._image(node))
            case {"type": "video"}:
                url = _string(node, "title_url") or _string(node, "video_url")
                video = _note("video", _link(url, _string(node, "alt_text")))
                return _lines(video, self._content(node))
            case {"type": "file"}:
                return _file(_get(node, "file"))
            case {"type": "call"}:
                return _note("call", _string(_get(_get(node, "call"), "v1"), "name"))
            case {"task_id": _, "status": str(status)}:
                return _lines(_note("task", status), self._content(node))
            case {"type": "url", "url": str(url)}:
                return _link(url, _string(node, "text"))
            case {"type": "button" | "workflow_button", "text": label}:
                return _note("button", _link(_string(node, "url"), self._block(label)))
            case {"type": "context", "elements": list(elements)}:
                return _join(" ", map(self._in_context, elements))
            case dict():
                return self._content(node)
        return ""

    def _in_context(self, element: object) -> str:
        """An image here is an icon. Its description, if it has one, says all that it shows."""
        before = len(self.outside_images)
        text = self._block(element)
        if _string(element, "alt_text").strip():
            del self.outside_images[before:]
        return text

    def _content(self, node: object) -> str:
        shown = self._fields(node, _CONTENT)
        entered = self._fields(node, _ENTERED)
        content = _lines(shown, entered and _note("entered", entered.replace("\n", ", ")))
        return content or self._fields(node, ("placeholder", "fallback"))

    def _fields(self, node: object, keys: Iterable[str]) -> str:
        return self._block([value for key in keys if (value := _get(node, key))])

    def _image(self, node: object) -> str:
        file = _get(node, "slack_file")
        if id := _FILE_ID.search(_string(file, "id") or _string(file, "url")):
            self.images.append(id[1])
        elif url := _string(node, "image_url"):
            self.outside_images.append(_string(node, "alt_text").strip() or _last_segment(url))
        return _note("image", _link(_string(node, "image_url"), _string(node, "alt_text")))

    def _row(self, cells: list[object]) -> str:
        return " | ".join(self._block(cell).replace("\n", " ") for cell in cells)

    def _list(self, node: object) -> str:
        indent = "    " * _count(node, "indent", most=8)
        first = _count(node, "offset", most=10**6) + 1
        ordered = _get(node, "style") == "ordered"
        lines = []
        for number, item in enumerate(_items(node), first):
            marker = f"{number}." if ordered else "•"
            lines.append(f"{indent}{marker} {self._block(item)}")
        return "\n".join(lines)

    def _spans(self, node: object) -> str:
        spans = (_styled(self._span(span), _get(span, "style")) for span in _items(node))
        return "".join(spans).rstrip("\n")

    def _span(self, span: object) -> str:
        match span:
            case {"type": "user" | "canvas_user_mention", "user_id": str(user)}:
                return self._user(user)
            case {"type": "channel", "channel_id": str(channel)}:
                return self._named("#", channel)
            case {"type": "usergroup", "usergroup_id": str(group)}:
                return self._named("@", group)
            case {"type": "broadcast", "range": str(audience)}:
                return f"@{audience}"
            case {"type": "emoji", "name": str(name), "skin_tone": int(tone)}:
                return f":{name}::skin-tone-{tone}:"
            case {"type": "emoji", "name": str(name)}:
                return f":{name}:"
            case {"type": "date", "timestamp": int(seconds) | str(seconds)}:
                return _date(seconds, self._zone, _string(span, "fallback"))
            case {"url": str(url)}:
                return _link(url, _string(span, "text") or _string(span, "label"))
            case {"type": str(kind), "file_id": str(id)}:
                return _note(kind, _string(span, "text") or _string(span, "label") or id)
            case {"type": "team", "team_id": str(team)}:
                return _note("workspace", team)
            case {"type": "message_mention" | "canvas_message_unfurl"}:
                return _note("message", _string(span, "text"))
            case {"type": "salesforce_data_field"}:
                return _note("Salesforce field", _string(span, "salesforce_field_label"))
        return _string(span, "text") or _string(span, "value")

    def _mrkdwn(self, text: object) -> str:
        # One pass, so that a typed "&lt;@U1&gt;" is never decoded into a mention.
        return _TOKEN_OR_ENTITY.sub(self._token, text) if isinstance(text, str) else ""

    def _token(self, token: re.Match[str]) -> str:
        target = _unescape(token[1] or "")
        label = _unescape(token[2] or "")
        match target[:1], target[1:].split("^"):
            case "@", [user]:
                return self._user(user, label)
            case "#", [channel]:
                return self._named("#", channel, label)
            case "!", ["subteam", group]:
                return self._named("@", group, label)
            case "!", ["date", seconds, *_]:
                return _date(seconds, self._zone, label)
            case "!", ["here" | "channel" | "everyone" as audience]:
                return f"@{audience}"
            case "!", _ if label:
                return label
        return _link(target, label) if ":" in target else _unescape(token[0])

    def _user(self, user: str, label: str = "") -> str:
        self.users.add(user)
        return self._named("@", user, self._names.get(user, label))

    def _named(self, sign: str, slack_id: str, label: str = "") -> str:
        if not label:
            return sign + self._labels.get(slack_id, slack_id)
        name = label.removeprefix(sign)
        # Whoever wrote the message chose this, and it is repeated for each mention with no label.
        self._labels[slack_id] = name[:_LONGEST_NAME]
        return sign + name


def _chart(chart: object) -> str:
    def points(node: object, key: str) -> str:
        pairs = ([_string(one, "label"), _number(_get(one, "value"))] for one in _items(node, key))
        return ", ".join(_join(": ", pair) for pair in pairs)

    axes = _get(chart, "axis_config")
    return _lines(
        _join(" by ", [_string(axes, "y_label"), _string(axes, "x_label")]),
        points(chart, "segments"),
        *(_join(" | ", [_string(s, "name"), points(s, "data")]) for s in _items(chart, "series")),
    )


def _number(value: object) -> str:
    return str(value) if isinstance(value, int | float) else ""


def _link(url: str, label: str) -> str:
    if not url:
        return label
    bare = _SCHEME.sub("", url)
    target = url if "://" in url else bare
    if label in ("", url):
        return target
    return label if label.rstrip("/") == bare.rstrip("/") else f"{label} ({target})"


def _date(seconds: int | str, zone: tzinfo, fallback: str) -> str:
    try:
        at = datetime.fromtimestamp(int(seconds), zone)
        offset = timezone(at.utcoffset() or timedelta())
        return f"{at:%Y-%m-%d %H:%M} {offset}"
    except (ValueError, OverflowError, OSError):
        return fallback


def _styled(text: str, style: object) -> str:
    marks = "".join(mark for name, mark in _STYLES.items() if _get(style, name))
    core = text.strip()
    return text.replace(core, f"{marks[::-1]}{core}{marks}", 1) if core else text


def _last_segment(url: str) -> str:
    return url.partition("?")[0].rstrip("/").rpartition("/")[2]


def _file(file: object) -> str:
    return _note("file", _string(file, "name") or _string(file, "title"))


def _note(kind: str, name: str) -> str:
    return f"[{kind}: {name}]" if name else f"[{kind}]"


def _letters_and_digits(text: str) -> str:
    """These are the same however a message is formatted."""
    return _DECORATION.sub("", text).casefold()


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _quote(text: str) -> str:
    return textwrap.indent(text, "> ", lambda _: True)


def _lines(*parts: str) -> str:
    return _join("\n", parts)


def _join(separator: str, parts: Iterable[str]) -> str:
    return separator.join(filter(None, parts))


def _get(node: object, key: str) -> object:
    return node.get(key) if isinstance(node, Mapping) else None


def _string(node: object, key: str) -> str:
    value = _get(node, key)
    return value if isinstance(value, str) else ""


def _items(node: object, key: str = "elements") -> list[object]:
    value = _get(node, key)
    return value if isinstance(value, list) else []


def _count(node: object, key: str, *, most: int) -> int:
    value = _get(node, key)
    return value if isinstance(value, int) and 0 <= value <= most else 0
