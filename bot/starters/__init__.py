"""Ready-made projects, one to a folder."""

from pathlib import Path

_KEPT = ("*.yaml", "*.py", ".env.example")


def files(starter: str) -> list[Path]:
    """A starter's own files, without whatever running it in place may have left beside them."""
    folder = Path(__file__).parent / starter
    return [file for pattern in _KEPT for file in sorted(folder.glob(pattern))]
