"""Numbers in sentences."""


def amount(count: int, thing: str) -> str:
    """As in "1 patient" and "1,200 patients"."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"
