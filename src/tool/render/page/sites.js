// What a site is to every part of the page: its name, its verdict, and whether its bytes count.

const isCounted = (site) => ["device", "host", "managed"].includes(site.memory);
// A pool that is seen into shows as its blocks, and its reserve as a line above them. One pool's
// reserve can be another's blocks. Where no reserve was seen, blocks lie in some site's memory.
const isReserve = (site) => report.pools[site.segment_of]?.seen ?? false;
const isInUse = (site) =>
  !isReserve(site) && (isCounted(site) || report.pools[site.pool]?.peak_reserved_bytes > 0);
const poolName = (pool) => report.words.pools[report.pools.indexOf(pool)];
const total = (items, valueOf) => items.reduce((sum, item) => sum + valueOf(item), 0);

// What the report says of a site, the worst last. Its trend alone would call many a leak "steady".
const VERDICTS = ["suppressed", "undecided", "steady", "levelled", "still held", "growing", "leak"];

function verdictOf(site) {
  if (site.leak) return "leak";
  if (site.suppressed || site.standing === "suppressed") return "suppressed";
  return site.standing === "still-held" ? "still held" : site.verdict;
}

// "leak", "growing" or "". What grows and is not the user's to release raises no alarm.
const alarmOf = (site) => (site.leak ? "leak" : site.standing === "growing" ? "growing" : "");
const alarmBadge = (alarm) => alarm && [badge(alarm, alarm), " "];

for (const [index, site] of report.sites.entries()) {
  site.index = index;
  site.frames = site.frames.map((number) => report.frames[number]);
  site.findings = [];
  const firstNamed = site.frames.findIndex((frame) => frame.function);
  site.mainFrame = site.user_frame ?? Math.max(0, firstNamed);
  site.place = site.frames[site.mainFrame]?.place ?? "(no stack)";
}
for (const finding of report.findings) report.sites[finding.site]?.findings.push(finding);

// The nearest caller, which tells apart the sites that one helper makes.
function callerOf(site) {
  const outer = site.frames.slice(site.mainFrame + 1);
  return outer.find((frame) => frame.is_user || site.user_frame === null);
}

function siteName(site) {
  const caller = callerOf(site);
  return [site.place, caller && faint(` from ${caller.place}`)];
}

const siteLink = (site, content = siteName(site)) =>
  html("button", { class: "plain link", click: () => revealSite(site) }, content);
