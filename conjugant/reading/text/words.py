"""What a word is, by default, in a document of any script.

A word is a run of two or more letters, digits and combining marks, in lower case. In a script that
has no spaces, each pair of neighbouring characters stands for a word.
"""

import re
import unicodedata
from functools import cache
from itertools import pairwise

#: The blocks of the scripts that put no spaces between words.
UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar and Khmer
    "\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf"  # the Tai scripts
    "\u1b00-\u1b7f\ua980-\ua9df"  # Balinese and Javanese
    "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese characters
    "\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana and Bopomofo
    "\ua000-\ua48f"  # Yi
)
#: Persian and the Indic scripts write zero-width joiners and non-joiners inside words.
JOINER = r"(?<=[\u0600-\u0dff])[\u200c\u200d](?=[\u0600-\u0dff])"
#: These choose a glyph, such as the coloured form of an emoji, and are no part of the spelling.
SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def letter_runs(text: str) -> list[str]:
    """scikit-learn's words, which end at a combining mark. Files of format 1 counted these."""
    return re.findall(r"\w\w+", text.lower())


def words_in(text: str) -> list[str]:
    """The words of a text. For Latin text with no combining marks, they are scikit-learn's.

    Examples
    --------
    >>> words_in("Café, हिन्दी, 東京都")
    ['café', 'हिन्दी', '東京', '京都']
    """
    # The lower case of İ is an i and a combining dot, at which scikit-learn ends the word.
    text = unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i "))
    runs, character = _patterns()
    words = []
    for word, unspaced in runs.findall(text):
        if word:
            words.append(word)
        else:
            characters = character.findall(SELECTOR.sub("", unspaced))
            words += [a + b for a, b in pairwise(characters)] or characters
    return words


def is_plain(word: str) -> bool:
    """Whether a word has no marks, joiners or unspaced script, so that both rules find it."""
    return re.fullmatch(rf"[^\W{UNSPACED}]+", word) is not None


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Those of a word or a run of unspaced text, and of one unspaced character with its marks."""
    marks = (c for c in map(chr, range(0x20000)) if unicodedata.category(c) in ("Mn", "Mc"))
    mark = f"[{SELECTOR.sub('', ''.join(marks))}]"
    letter = rf"[^\W{UNSPACED}]"
    character = rf"(?=\w)[{UNSPACED}]{mark}*"
    word = f"{letter}(?:{letter}|{mark}|{JOINER})+"
    unspaced = f"(?:{character}{SELECTOR.pattern}?)+"
    return re.compile(f"({word})|({unspaced})"), re.compile(character)
