"""Blocks as one HTML page that loads nothing from anywhere, and reads on a phone and on paper."""

from base64 import b64encode
from collections.abc import Iterable
from datetime import date
from html import escape

from pemlife.report.blocks import Block, Picture, Section

PHONE = "screen and (max-width: 600px)"
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: 0.2rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
h1, h2, h3, caption { break-after: avoid }
table, img, pre, li, aside p { break-inside: avoid }
.date { color: #555; margin-top: 0 }
aside { border-left: 4px solid #0072B2; background: #f2f7fb; padding: 0.3rem 1rem; margin: 1rem 0 }
aside p { margin: 0.5rem 0 }
img { display: block; margin: 1rem auto; width: 100%; max-width: 36rem }
pre { white-space: pre-wrap; background: #f5f5f5; padding: 0.6rem }
li { margin: 0.3rem 0 }
table { border-collapse: collapse; margin: 1.2rem 0; font-size: 0.9rem; width: 100%;
        font-variant-numeric: tabular-nums }
th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid #ddd; vertical-align: top }
th { vertical-align: bottom }
td[style*=left] { overflow-wrap: anywhere; min-width: 6em }
@media print { body { font-size: 10.5pt; margin: 0 auto } table { font-size: 9pt } img { max-width: 12cm } }
"""
PHONE_STYLE = """
body { margin: 1rem auto; padding: 0 0.75rem }
aside { padding: 0.2rem 0.6rem }
h1 { font-size: 1.35rem }
h2 { font-size: 1.15rem }
ul { padding-left: 1.2rem }
th, td { padding: 0.3rem }
.narrow { table-layout: fixed }
.wide, .wide caption, .wide tbody { display: block }
.wide thead, .wide td:empty { display: none }
.wide tr { display: grid; grid-template-columns: repeat(auto-fit, minmax(6rem, 1fr)); align-items: end;
           border-bottom: 1px solid #ddd; padding: 0.2rem 0 }
.wide td { border: 0; text-align: left !important }
.wide td::before { content: attr(data-label); display: block; color: #555;
                   font-size: 0.75rem; line-height: 1.2; font-weight: 400 }
.wide td:first-child { grid-column: 1 / -1; font-weight: 600; padding-bottom: 0 }
.wide td:first-child::before { display: inline; margin-right: 0.5em }
"""


def page(title: str, blocks: Iterable[Block | Picture | Section], made_on: date | None = None) -> str:
    """The title as the first heading, the date (today by default), and then the blocks. Save it as UTF-8."""
    day = (made_on or date.today()).isoformat()
    body = "\n".join(_html_of(blocks))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{escape(title)}</title>
<style>{STYLE}@media {PHONE} {{{PHONE_STYLE}}}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<p class="date">Made with pemlife on <time>{day}</time></p>
{body}
</body>
</html>
"""


def _html_of(blocks: Iterable[Block | Picture | Section]) -> list[str]:
    parts = [part for block in blocks for part in (block.parts if isinstance(block, Section) else [block])]
    return [_picture(part) if isinstance(part, Picture) else part.html for part in parts]


def _picture(picture: Picture) -> str:
    return f'<img src="data:image/png;base64,{b64encode(picture.png).decode()}" alt="{escape(picture.alt)}">'
