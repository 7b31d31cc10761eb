"""One header's declarations from those of several builds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lwcc.compiler.symbols import linked
from lwcc.output.packages.builds import Build


def declarations(builds: Sequence[Build]) -> str:
    """A paragraph that all share stands once, and any other under the macros of the builds that have it."""
    # The first paragraph and the last are the heading and the include guard.
    headers = [build.files[f"{build.request.job.prefix}.h"].strip().split("\n\n")[1:-1] for build in builds]
    # A build is chosen only where it is right, so it has nothing to refuse.
    headers = [[each for each in paragraphs if "\n#error " not in each] for paragraphs in headers]
    if len(set(map(len, headers))) > 1:
        headers = [["\n\n".join(paragraphs)] for paragraphs in headers]
    return "\n\n".join(chosen(builds, versions) for versions in zip(*headers, strict=True))


def symbols(builds: Sequence[Build], names: Sequence[str]) -> str:
    """For functions whose one source is compiled for whichever build is in use."""
    digests = (build.generated.build_digest for build in builds)
    return chosen(builds, ["\n".join(f"#define {name} {linked(name, digest)}" for name in names) for digest in digests])


def chosen(builds: Sequence[Build], texts: Sequence[str]) -> str:
    """Each build's text where that build is in use."""
    users: dict[str, list[str]] = {}
    for build, text in zip(builds, texts, strict=True):
        users.setdefault(text, []).append(f"defined({build.macro})")
    return texts[0] if len(users) == 1 else "\n".join([*_branches(users), "#endif"])


def _branches(users: dict[str, list[str]]) -> Iterator[str]:
    for number, (text, tests) in enumerate(users.items()):
        yield from (f"#{'elif' if number else 'if'} {' || '.join(tests)}", text)
