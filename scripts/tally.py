"""Usage: tally.py FILE... Sums JUnit files into the reasons for skips, and a closing line."""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(paths: "list[str]") -> None:
    cases = [case for path in paths for case in ElementTree.parse(path).iter("testcase")]
    reasons = Counter(skip.get("message") for case in cases for skip in case.iter("skipped"))
    for reason, count in reasons.most_common():
        print(f"{count:5} skipped: {reason}")
    counts = Counter(map(outcome, cases))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")


if __name__ == "__main__":
    main(sys.argv[1:])
