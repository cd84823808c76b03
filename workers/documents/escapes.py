"""What the backslash escapes of Android and Apple share."""


def joined_surrogates(text: str) -> str:
    """Both write an emoji as its two halves in UTF-16. A half by itself is left, for the request to refuse."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
