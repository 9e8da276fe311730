"""Real sentences: those of the Python Language Reference that Python ships for help(), by the Python Software
Foundation under the PSF licence.
"""

import re
from pydoc_data.topics import topics


def sentences() -> list[str]:
    paragraphs = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    found = (sentence for paragraph in paragraphs for sentence in re.split(r"(?<=[a-z)\"][.?!]) (?=[A-Z])", paragraph))
    return list(dict.fromkeys(text for text in found if re.fullmatch(r"[A-Z].* .* .*[.?!:]", text)))
