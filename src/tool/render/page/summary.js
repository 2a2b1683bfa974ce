// The top of the page: the process, the diagnosis, and a few figures.

const REASONS = {
  exit: "at exit",
  snapshot: "a snapshot",
  "allocation-failure": "when an allocation failed",
  abrupt: "after an abrupt end",
};

function showHeader() {
  const { command, pid, host, rank, started } = report.process;
  const line = command.join(" ");
  fill(byId("command"), line.length > 300 ? `${line.slice(0, 300)}...` : line);
  fill(
    byId("process"),
    [
      report.job
        ? `${formatCount(report.job.process_count)} processes`
        : `pid ${pid}` + (host && ` on ${host}`),
      rank !== null && `rank ${rank}`,
      started && `started ${started}`,
      REASONS[report.reason] + (report.time > 0 ? `, ${formatTime(report.time)} in` : ""),
    ]
      .filter(Boolean)
      .join(" \u00b7 "),
  );
}

// As in the text, the first sentence states the matter. Quoted source may hold full stops.
function statement(text) {
  const [first] = text.match(/^(?:`[^`]*`|[^`]|`(?![^`]*`))*?(?:\. |$)/);
  return paragraph(html("b", {}, prose(first)), prose(text.slice(first.length)));
}

function showDiagnosis() {
  const tone = report.sites.some((it) => it.leak) ? "bad" : report.needs_attention ? "warn" : "good";
  fill(
    byId("diagnosis"),
    report.diagnosis.map((text, i) => (i ? paragraph(prose(text)) : statement(text))),
    report.blind_spots.map((text) => paragraph(badge("not seen", "warn"), " ", prose(text))),
    report.remarks.map((sentence) => paragraph(faint(prose(sentence)))),
    report.unused_suppressions.length > 0 &&
      paragraph(faint(`Unused suppressions: ${report.unused_suppressions.join(", ")}`)),
  ).className = tone;
}

// A figure is [title, value, note, tone].
function alarmFigure(title, alarm) {
  const sites = report.sites.filter((site) => alarmOf(site) === alarm);
  const rising = sites.filter((site) => site.verdict === "growing");
  const bytes = total(sites.filter(isInUse), (site) => site.leaked.bytes);
  const objects = total(sites, (site) => site.leaked.count);
  const rate = formatRate({
    bytes_per_second: total(rising.filter(isInUse), (site) => site.bytes_per_second),
    count_per_second: total(rising, (site) => site.count_per_second),
  });
  const note = `at ${counted(sites.length, "site")}${rate && `, ${rate}`}`;
  const value = bytes ? formatBytes(bytes) : counted(objects, "object");
  return sites.length > 0 && [title, value, note, alarm];
}

// The same two as in the text's one line: the framework's own figure, and that of the account.
function peakFigures() {
  const { peak, totals, job } = report;
  if (job) {
    const { max, median } = job.peak_bytes;
    return [["Largest peak", formatBytes(max), `median ${formatBytes(median)}`]];
  }
  const [pool] = report.pools
    .filter((it) => it.seen && !it.on_host && it.peak_reserved_bytes && it.peak_in_use_bytes)
    .sort((a, b) => b.peak_in_use_bytes - a.peak_in_use_bytes);
  const moment = totals.peak_time > 0 && `at ${formatTime(totals.peak_time)}`;
  return [
    peak
      ? ["Peak", sayTotal(peak), sayCounter(peak) || moment]
      : ["Peak", formatBytes(totals.peak_bytes), moment],
    pool && ["Peak in use", formatBytes(pool.peak_in_use_bytes), `in ${poolName(pool)}`],
  ];
}

function liveFigure() {
  const { totals } = report;
  // As in the text, the context and the modules that every CUDA program has are left out.
  const { runtime } = totals.by_owner;
  const count = totals.live_count - (runtime.bytes ? 0 : runtime.count);
  const hasReserve = report.sites.some((site) => isReserve(site) && site.live_bytes);
  const note = hasReserve ? "with pools' reserves" : counted(count, "object");
  return ["Live", formatBytes(totals.live_bytes), note];
}

function sampledFigure(title, gauge) {
  const { samples, trends } = report.footprint;
  const last = samples.findLast((sample) => sample.bytes[gauge] !== null);
  const { verdict } = trends[gauge];
  const note = verdict === "undecided" ? "when last read" : verdict;
  return last && !report.job && [title, formatBytes(last.bytes[gauge]), note];
}

function showFigures() {
  const figures = [
    alarmFigure("Leaked", "leak"),
    alarmFigure("Growing", "growing"),
    ...peakFigures(),
    liveFigure(),
    sampledFigure("The driver's figure", "driver"),
    sampledFigure("Resident on the host", "resident"),
  ].filter(Boolean);
  fill(
    byId("figures"),
    figures.map(([title, figure, note, tone = ""]) =>
      html(
        "div",
        {},
        html("dt", {}, title),
        html("dd", { class: `figure ${tone}` }, figure),
        html("dd", {}, note),
      ),
    ),
  );
}
