// The report, and what every part of the page uses to show it. The program's own text reaches the
// page only through `fill`, which makes text nodes of it: never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

// Control characters, and marks that reverse the direction of text.
const INVISIBLE = /[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

function spell(character) {
  const bytes = [...new TextEncoder().encode(character)];
  return bytes.map((byte) => "\\x" + byte.toString(16).padStart(2, "0")).join("");
}

// Replaces a node's content. Children may be nodes, strings or arrays; anything falsy is left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? child.replace(INVISIBLE, spell) : child);
  }
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (text, tone = text) => html("span", { class: `badge ${tone}` }, text);
const paragraph = (...content) => html("p", {}, content);
const faint = (...content) => html("span", { class: "faint" }, content);

function showTip(event, ...lines) {
  const tip = fill(
    byId("tip"),
    lines.flat().map((line) => line && paragraph(line)),
  );
  tip.hidden = false;
  tip.style.left = "0";
  const [x, y] = [event.clientX + 14, event.clientY + 14];
  tip.style.left = `${Math.max(0, x + tip.offsetWidth < innerWidth ? x : x - 28 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(y, innerHeight - tip.offsetHeight))}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, i) => [name, 1024 ** i]);
const TIME_UNITS = [
  ["us", 1e-6],
  ["ms", 1e-3],
  ["s", 1],
  ["min", 60],
  ["h", 3600],
  ["days", 86400],
];

const unitFor = (value, units) => units.filter(([, size], i) => !i || size <= value).pop();
const rounded = (value) => +value.toFixed(value < 100 ? 1 : 0);

function inUnits(value, units) {
  const [name, size] = unitFor(Math.abs(value), units);
  return `${rounded(value / size)} ${name}`;
}

const formatBytes = (bytes) => inUnits(bytes, BYTE_UNITS);
const formatTime = (seconds) => inUnits(seconds, TIME_UNITS);
const formatCount = (count) => rounded(count).toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatRate(trend) {
  const format = trend.bytes_per_second > 0 ? formatBytes : formatCount;
  const rate = trend.bytes_per_second > 0 ? trend.bytes_per_second : trend.count_per_second;
  if (!(rate > 0)) return "";
  const periods = [
    ["s", 1],
    ["min", 60],
    ["h", 3600],
    ["day", 86400],
  ];
  const [name, seconds] = periods.find(([, length]) => rate * length >= 1) || periods.pop();
  return `${format(rate * seconds)}/${name}`;
}

const isCounted = (site) => ["device", "host", "managed"].includes(site.memory);
// A pool that is seen into shows as its blocks, and its reserve as a line above them.
const isReserve = (site) => report.pools[site.segment_of]?.seen ?? false;
const isInUse = (site) =>
  isCounted(site) ? !isReserve(site) : report.pools[site.pool]?.peak_reserved_bytes > 0;
const poolName = (pool) => `${pool.name}${pool.on_host ? ", pinned" : ""}`;
const isGrowing = (site) =>
  site.verdict === "growing" && ["piled-up", "growing"].includes(site.standing);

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

const siteLink = (site) =>
  html("button", { class: "plain link", click: () => revealSite(site) }, siteName(site));
