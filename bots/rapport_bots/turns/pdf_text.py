"""A script that reads a PDF on standard input and writes its text as JSON.

It imports nothing of Rapport's, so that it starts quickly wherever Rapport is installed.
"""

import io
import json
import resource
import sys

import pypdf

MAX_CHARACTERS = 50_000  # of any one file; the rest is left out, and its sender is told
MAX_PDF_PAGES = 50  # likewise
MAX_PDF_SECONDS = 20
MAX_PDF_MEMORY = 1024**3
CUT_SHORT = "\n[The rest of this file was not read.]"


def extract(data: bytes) -> tuple[str, list[str]]:
    """Return a PDF's text, and a clause for each part of it that was not read."""
    pdf = pypdf.PdfReader(io.BytesIO(data))
    if pdf.is_encrypted and not pdf.decrypt(""):  # one that only forbids editing opens with none
        return "", ["it needs a password"]
    texts: list[str] = []
    scanned: list[str] = []
    for number, page in enumerate(pdf.pages[:MAX_PDF_PAGES], 1):
        if text := page.extract_text().strip():
            texts.append(text[: MAX_CHARACTERS + 1])
        elif page.images:
            scanned.append(str(number))
        if sum(map(len, texts)) > MAX_CHARACTERS:
            break
    if not texts:
        return "", ["it holds no text, so it may be a scan"]
    gaps = [f"its scanned pages ({', '.join(scanned)}) were not read"] if scanned else []
    if len(pdf.pages) > MAX_PDF_PAGES:
        gaps.append(f"only its first {MAX_PDF_PAGES} pages were read")
        return "\n\n".join(texts) + CUT_SHORT, gaps
    return "\n\n".join(texts), gaps


if __name__ == "__main__":
    # The processor limit ends this process even if its parent was killed.
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_PDF_SECONDS, MAX_PDF_SECONDS))
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PDF_MEMORY, MAX_PDF_MEMORY))
    json.dump(extract(sys.stdin.buffer.read()), sys.stdout)
