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
const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
const paragraph = (...content) => html("p", {}, content);
const faint = (...content) => html("span", { class: "faint" }, content);

// The report's sentences quote source between backticks. Any other backtick is part of a name.
const prose = (text) =>
  text
    .split(/(?<=^|\s)`([^`]+)`(?=[\s.,;:]|$)/)
    .map((piece, i) => (i % 2 ? html("code", { class: "quoted" }, piece) : piece));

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
const rounded = (value) => +value.toFixed(Math.abs(value) < 100 ? 1 : 0);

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
