// Stacks, findings, and all that is known of one site.

const FINDINGS_SHOWN = 20;

function frameSource(frame) {
  if (frame.file.startsWith("In [")) return `${frame.file}, line ${frame.line}`;
  if (frame.file) return frame.line ? `${frame.file}:${frame.line}` : frame.file;
  return frame.offset === "0x0" ? frame.module : `${frame.module}+${frame.offset}`;
}

// `of` is a site, a finding or a retain.
function stackList(of) {
  return html(
    "ol",
    { class: "stack", start: 0 },
    of.frames.map((frame, i) =>
      html(
        "li",
        { class: i === of.user_frame ? "to-fix" : frame.is_user ? "user" : "" },
        html(
          "code",
          {},
          frame.qualified_name ?? frame.function,
          " ",
          faint(frameSource(frame), frame.inlined && " (inlined)"),
        ),
      ),
    ),
    of.frames_truncated && html("li", {}, "and more: GPULEAK_DEPTH sets how many are kept"),
  );
}

const foldedStack = (title, of) =>
  of.frames.length > 0 &&
  html("details", {}, html("summary", { class: "faint" }, title), stackList(of));

function findingView(finding, withLink) {
  const [site, holder] = [report.sites[finding.site], report.sites[finding.holder]];
  return html(
    "div",
    { class: "finding" },
    paragraph(
      withLink && site && alarmBadge(alarmOf(site)),
      badge(finding.type, finding.suppressed ? "" : "warn"),
      " ",
      finding.suppressed && [badge("suppressed"), " "],
      prose(finding.message),
    ),
    finding.advice && paragraph(prose(finding.advice)),
    paragraph(
      withLink && site && [faint("Made at "), siteLink(site), holder && ". "],
      holder && [faint("Held by "), siteLink(holder)],
    ),
    !holder && foldedStack(`The stack of ${finding.api || "the call"}`, finding),
  );
}

function showFindings() {
  const { findings } = report;
  const views = (some) =>
    html(
      "div",
      {},
      some.map((finding) => findingView(finding, true)),
    );
  const showRest = (event) =>
    event.currentTarget.replaceWith(views(findings.slice(FINDINGS_SHOWN)));
  byId("findings").hidden = !findings.length;
  byId("findings").append(views(findings.slice(0, FINDINGS_SHOWN)));
  if (findings.length > FINDINGS_SHOWN)
    byId("findings").append(
      html("button", { click: showRest }, `Show all ${formatCount(findings.length)}`),
    );
}

function siteFacts(site) {
  const { smallest_bytes: smallest, largest_bytes: largest } = site;
  const sizes =
    smallest === largest
      ? formatBytes(largest)
      : `${formatBytes(smallest)} to ${formatBytes(largest)}`;
  return [
    counted(site.allocations, "allocation") + (largest ? ` of ${sizes}` : ""),
    report.peak && largest && report.words.categories[site.category],
    site.library && `made by ${site.library}`,
    site.device !== null && `on ${report.devices[site.device].name}`,
    site.phase && `from the phase ${site.phase}`,
    site.seconds_to_limit > 0 && `${formatTime(site.seconds_to_limit)} to the ${site.limit} limit`,
    site.labels.length && `labelled ${[...new Set(site.labels)].join(", ")}`,
    site.spread?.outliers.length && `ranks that stand out: ${site.spread.outliers.join(", ")}`,
  ]
    .filter(Boolean)
    .join("; ");
}

function siteDetails(site, width) {
  return [
    site.source && paragraph(html("code", {}, site.source)),
    site.kept_by.map(({ path, local_of, count, bytes }) =>
      paragraph(
        "Kept by ",
        html("code", {}, path),
        local_of && ` (a local of ${local_of})`,
        faint(`: ${formatBytes(bytes)} in ${counted(count, "block")} when last seen`),
      ),
    ),
    site.evidence && paragraph(prose(site.evidence)),
    site.advice && paragraph(html("b", {}, prose(site.advice))),
    paragraph(faint(siteFacts(site))),
    site.history.length > 0 && siteChart(site, width),
    site.findings.map((finding) => findingView(finding, false)),
    html("h3", {}, `The stack of ${site.api}, innermost first`),
    stackList(site),
    site.retains.map((retain) =>
      foldedStack(`${counted(retain.handles, "handle")} retained by ${retain.api}`, retain),
    ),
  ];
}
