"""Word segmentation by ICU itself, to judge words() by."""

import ctypes
import ctypes.util
from collections.abc import Iterable
from typing import Any

_UBRK_WORD = 1
_UBRK_DONE = -1
_UBRK_WORD_NONE_LIMIT = 100  # lower statuses are spaces and punctuation


def _function(name: str, result: Any, *parameters: Any) -> Any:
    library = ctypes.util.find_library("icuuc")
    assert library, "ICU is not installed"
    function = ctypes.CDLL(library)[f"{name}_{library.rpartition('.')[2]}"]
    function.restype = result
    function.argtypes = parameters
    return function


def segment(texts: Iterable[str]) -> dict[str, list[str]]:
    pointer, integer, string = ctypes.c_void_p, ctypes.c_int32, ctypes.c_char_p
    open_ = _function("ubrk_open", pointer, integer, string, string, integer, pointer)
    advance = _function("ubrk_next", integer, pointer)
    rule_status = _function("ubrk_getRuleStatus", integer, pointer)
    close = _function("ubrk_close", None, pointer)

    words: dict[str, list[str]] = {}
    for text in texts:
        units = text.encode("utf-16-le")
        status = integer(0)
        breaks = open_(_UBRK_WORD, b"", units, len(units) // 2, ctypes.byref(status))
        assert status.value <= 0, f"ICU error {status.value}"
        words[text] = []
        start = 0
        while (end := advance(breaks)) != _UBRK_DONE:
            if rule_status(breaks) >= _UBRK_WORD_NONE_LIMIT:
                words[text].append(units[2 * start : 2 * end].decode("utf-16-le"))
            start = end
        close(breaks)
    return words
