// The table of sites. Only a page of rows is ever in the document.

const PAGE_ROWS = 50;

const bytesOrNothing = (bytes) => (bytes ? formatBytes(bytes) : "");
const bytesColumn = (title, key) => ({
  title,
  key,
  type: "number",
  show: (site) => bytesOrNothing(key(site)),
});
const countColumn = (title, key) => ({
  title,
  key,
  type: "number",
  show: (site) => formatCount(key(site)),
});

function changeOf(site) {
  const change = site.bytes_change || site.count_change;
  const format = site.bytes_change ? formatBytes : formatCount;
  return change ? (change > 0 ? "+" : "-") + format(Math.abs(change)) : "";
}

function spreadColumn(title, figure) {
  const show = ({ spread }) =>
    spread &&
    (spread.bytes.max ? formatBytes(spread.bytes[figure]) : formatCount(spread.count[figure]));
  return { title, type: "number", key: (site) => site.spread?.bytes[figure] ?? 0, show };
}

function keptShare(site) {
  const { bytes } = site.kept_by[0];
  return bytes < (site.leak ? site.leaked.bytes : site.live_bytes) ? `${formatBytes(bytes)} ` : "";
}

function tagsOf(site) {
  const findings = [...new Set(site.findings.map((finding) => finding.type))];
  return [
    findings.map((type) => [" ", badge(type, "warn")]),
    site.kept_by.length > 0 && faint(` ${keptShare(site)}kept by ${site.kept_by[0].path}`),
    site.owner !== "user" && [" ", badge(site.owner)],
  ];
}

// A column's key is a number, which sorts largest first, or a string.
const COLUMNS = [
  {
    title: "Verdict",
    key: (site) => VERDICTS.indexOf(verdictOf(site)),
    show: (site) => badge(verdictOf(site), alarmOf(site)),
  },
  report.sites.some((site) => site.leak && site.leaked.bytes) &&
    bytesColumn("Leaked", (site) => (site.leak ? site.leaked.bytes : 0)),
  bytesColumn("Live", (site) => site.live_bytes),
  countColumn("Objects", (site) => site.live_count),
  report.has_previous && {
    title: "Change",
    type: "number",
    key: (site) => site.bytes_change || site.count_change / 2 ** 32,
    show: changeOf,
  },
  report.job
    ? [
        spreadColumn("Minimum", "min"),
        spreadColumn("Median", "median"),
        spreadColumn("Maximum", "max"),
      ]
    : bytesColumn("At peak", (site) => site.at_peak.bytes),
  {
    title: "Growth",
    type: "number",
    key: (site) =>
      site.verdict === "growing" ? site.bytes_per_second || site.count_per_second / 2 ** 32 : 0,
    show: (site) => site.verdict === "growing" && formatRate(site),
  },
  {
    title: "Call",
    type: "call",
    key: (site) => site.api,
    show: (site) => [site.api, " ", faint(site.kind)],
  },
  {
    title: "Where",
    type: "wide",
    key: (site) => site.place,
    show: (site) => [siteName(site), tagsOf(site)],
  },
]
  .flat()
  .filter(Boolean);

const table = { sites: [], shown: 0, column: null, descending: true };

const isOfInterest = (site) =>
  site.live_count ||
  site.count_change ||
  site.findings.length ||
  site.leak ||
  site.verdict === "growing";

function matches(site, word) {
  site.words ??= [
    site.api,
    site.kind,
    verdictOf(site),
    report.peak ? report.words.categories[site.category] : "",
    site.owner,
    site.library,
    site.phase,
    ...site.labels,
    ...site.kept_by.map((holder) => holder.path),
    ...site.findings.map((finding) => finding.type),
  ]
    .join("\n")
    .toLowerCase();
  const wordsOf = (frame) =>
    (frame.words ??= `${frame.function}\n${frameSource(frame)}\n${frame.module}`.toLowerCase());
  return site.words.includes(word) || site.frames.some((frame) => wordsOf(frame).includes(word));
}

function toggleDetails(row, site) {
  const wasOpen = row.getAttribute("aria-expanded") === "true";
  row.setAttribute("aria-expanded", !wasOpen);
  // On a narrow screen the table scrolls sideways, and the details should not.
  const width = row.closest(".scrolls").clientWidth - 32;
  if (wasOpen) row.nextSibling.remove();
  else
    row.after(
      html(
        "tr",
        { class: "details" },
        html(
          "td",
          { colspan: COLUMNS.length },
          html("div", { style: `width:${width}px` }, siteDetails(site, Math.min(720, width))),
        ),
      ),
    );
}

function siteRow(site) {
  const toggle = (event) => toggleDetails(event.currentTarget, site);
  return html(
    "tr",
    {
      id: `site-${site.index}`,
      class: "site",
      tabindex: 0,
      "aria-expanded": false,
      click: toggle,
      keydown: (event) => event.key === "Enter" && toggle(event),
    },
    COLUMNS.map((column) => html("td", { class: column.type || "" }, column.show(site))),
  );
}

function showMoreRows() {
  const page = table.sites.slice(table.shown, table.shown + PAGE_ROWS);
  document.querySelector("#sites tbody").append(...page.map(siteRow));
  table.shown += page.length;
  byId("more").hidden = table.shown === table.sites.length;
}

function drawTable() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const showAll = byId("show-released").checked;
  table.sites = report.sites.filter(
    (site) => (showAll || isOfInterest(site)) && words.every((word) => matches(site, word)),
  );
  if (table.column) {
    const { key } = table.column;
    const sign = table.descending ? -1 : 1;
    table.sites.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
  }
  table.shown = 0;
  fill(document.querySelector("#sites tbody"));
  fill(
    byId("site-count"),
    `${formatCount(table.sites.length)} of ${formatCount(report.sites.length)}`,
  );
  showMoreRows();
}

function sortBy(column, heading) {
  const isText = report.sites.length > 0 && typeof column.key(report.sites[0]) === "string";
  table.descending = table.column === column ? !table.descending : !isText;
  table.column = column;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
  drawTable();
}

// A site that is not among the rows is put first, until the table is next drawn.
function revealSite(site) {
  if (!byId(`site-${site.index}`)) {
    table.sites = [site, ...table.sites.filter((other) => other !== site)];
    table.shown++;
    document.querySelector("#sites tbody").prepend(siteRow(site));
  }
  const row = byId(`site-${site.index}`);
  if (row.getAttribute("aria-expanded") !== "true") toggleDetails(row, site);
  row.scrollIntoView({ block: "center" });
  row.focus({ preventScroll: true });
}

function startTable() {
  fill(
    document.querySelector("#sites thead tr"),
    COLUMNS.map((column) =>
      html(
        "th",
        { class: column.type || "", click: (event) => sortBy(column, event.currentTarget) },
        html("button", { class: "plain" }, column.title),
      ),
    ),
  );
  byId("show-released").checked = !report.sites.some(isOfInterest);
  byId("search").oninput = byId("show-released").onchange = drawTable;
  byId("more").onclick = showMoreRows;
  drawTable();
}
