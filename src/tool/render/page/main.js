// The summary at the top and the footprint at the bottom; then the start of it all.

const FINDINGS_SHOWN = 20;
const REASONS = {
  exit: "at exit",
  snapshot: "a snapshot",
  "allocation-failure": "when an allocation failed",
  abrupt: "after an abrupt end",
};

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  system.onchange = () => (dataset.theme = system.matches ? "dark" : "light");
  system.onchange();
  byId("theme").onclick = () => (dataset.theme = dataset.theme === "dark" ? "light" : "dark");
}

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

function showDiagnosis() {
  const tone = report.sites.some((it) => it.leak) ? "bad" : report.needs_attention ? "warn" : "good";
  fill(
    byId("diagnosis"),
    report.diagnosis.map((sentence) => paragraph(sentence)),
    report.blind_spots.map((sentence) => paragraph(badge("not seen", "warn"), " ", sentence)),
    report.remarks.map((sentence) => paragraph(faint(sentence))),
    report.unused_suppressions.length > 0 &&
      paragraph(faint(`Unused suppressions: ${report.unused_suppressions.join(", ")}`)),
  ).className = tone;
}

function showFigures() {
  const { totals, footprint, job } = report;
  const growing = report.sites.filter(isGrowing);
  const sum = (name) =>
    growing.reduce(
      (total, site) => total + (isInUse(site) || name === "count_per_second" ? site[name] : 0),
      0,
    );
  const rate = formatRate({
    bytes_per_second: sum("bytes_per_second"),
    count_per_second: sum("count_per_second"),
  });
  const sampled = (gauge) => {
    const bytes = footprint.samples
      .map((sample) => sample.bytes[gauge])
      .filter((it) => it !== null)
      .pop();
    return bytes === undefined
      ? ["unknown", ""]
      : [formatBytes(bytes), footprint.trends[gauge].verdict];
  };
  // As in the text, the context and the modules that every CUDA program has are left out.
  const { runtime } = totals.by_owner;
  const liveCount = totals.live_count - (runtime.bytes ? 0 : runtime.count);
  const figures = [
    ["Live", formatBytes(totals.live_bytes), counted(liveCount, "object")],
    ["Growing", counted(growing.length, "site"), rate, growing.length ? "bad" : ""],
    job
      ? [
          "Largest peak",
          formatBytes(job.peak_bytes.max),
          `median ${formatBytes(job.peak_bytes.median)}`,
        ]
      : [
          "Peak",
          formatBytes(totals.peak_bytes),
          totals.peak_time > 0 && `at ${formatTime(totals.peak_time)}`,
        ],
    ...(job
      ? []
      : [
          ["The driver's figure", ...sampled("driver")],
          ["The host's resident size", ...sampled("resident")],
        ]),
  ];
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

function barTable(title, rows) {
  const most = rows.reduce((largest, [, bytes]) => Math.max(largest, bytes), 1);
  return (
    rows.length > 0 && [
      html("h3", {}, title),
      html(
        "table",
        {},
        rows.map(([name, bytes]) =>
          html(
            "tr",
            {},
            html("td", {}, name),
            html("td", { class: "number" }, formatBytes(bytes)),
            html(
              "td",
              { class: "wide" },
              html("div", { class: "bar", style: `width:${(100 * Math.max(0, bytes)) / most}%` }),
            ),
          ),
        ),
      ),
    ]
  );
}

function showFootprint() {
  const several = (rows) => (rows.length > 1 ? rows.sort((a, b) => b[1] - a[1]).slice(0, 16) : []);
  const split = (amounts) =>
    several(
      Object.entries(amounts)
        .map(([name, { bytes }]) => [name, bytes])
        .filter(([, bytes]) => bytes),
    );
  const tables = html(
    "div",
    { class: "scrolls" },
    barTable(
      "The driver's figure",
      report.footprint.parts.map(({ name, bytes }) => [name, bytes]),
    ),
    report.pools
      .filter((pool) => pool.peak_reserved_bytes)
      .map((pool) =>
        barTable(`The pool of ${poolName(pool)}`, [
          ...(pool.seen ? [["in use", pool.in_use.bytes]] : []),
          ["reserved", pool.reserved_bytes],
          ...(pool.seen ? [["in use at its peak", pool.peak_in_use_bytes]] : []),
          ["reserved at its peak", pool.peak_reserved_bytes],
        ]),
      ),
    barTable("Live, by memory", split(report.totals.by_memory)),
    barTable("Live, by owner", split(report.totals.by_owner)),
    barTable(
      "Live, by device",
      several(report.devices.map((it) => [`${it.ordinal}: ${it.name}`, it.live_bytes])),
    ),
    barTable(
      "Live, by thread",
      several(
        report.threads.map((it) => [
          `${it.name} (${it.id}${it.ended ? ", ended" : ""})`,
          it.live_bytes,
        ]),
      ),
    ),
  );
  byId("footprint").hidden = !tables.children.length;
  byId("footprint").append(tables);
}

startTheme();
byId("report").hidden = false;
byId("text").open = false;
showHeader();
showDiagnosis();
showFigures();
showFindings();
startTable();
showFootprint();
startFlame();
startChart();
