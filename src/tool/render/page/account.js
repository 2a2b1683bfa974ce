// What the memory was at the peak, and when it ran out: its parts, and what could go.

const ITEMS_SHOWN = 5;
// A part or an item with less than this share of the total starts folded away.
const NOTABLE_SHARE = 0.01;

const sayTotal = ({ estimate, total_bytes }) =>
  (estimate ? "about " : "") + formatBytes(total_bytes);
const sayCounter = ({ drivers }) => (drivers ? "as the driver counts it" : "");

const sizedRow = (tag, bytes, ...content) =>
  html(
    tag,
    { class: "row" },
    html("span", { class: "number", title: `${formatCount(bytes)} bytes` }, formatBytes(bytes)),
    html("span", {}, content),
  );

// A site that leaks can have temporaries as well.
function alarmOfItem({ site }, category) {
  return site === null || category === "temporaries" ? "" : alarmOf(report.sites[site]);
}

const isMostlyKept = (site) => site.leaked.bytes >= site.at_peak.bytes / 2;

function itemRow(item, category, bytes, words) {
  const [site, alarm] = [report.sites[item.site], alarmOfItem(item, category)];
  const mark = alarm && [badge(isMostlyKept(site) ? alarm : `${alarm}, in part`, alarm), " "];
  const content = [mark, words];
  return sizedRow("div", bytes, site ? siteLink(site, content) : content);
}

// Puts `rows` in place of the row that the button is in.
function moreButton(words, rows) {
  const click = ({ currentTarget }) => {
    currentTarget.closest(".row").replaceWith(...rows);
    rows[0].querySelector("button")?.focus();
  };
  return html("button", { class: "plain link more", click }, words);
}

// What is left out has a row too, so that the items always add up to their part.
function itemRows({ items, bytes, category }, words, count) {
  const rows = items.map((item, i) => {
    const [name, place] = words[i];
    return itemRow(item, category, item.bytes, [name, place && faint(`, mainly made ${place}`)]);
  });
  const beyond = (some) => bytes - total(some, (item) => item.bytes);
  if (beyond(items) > 0) rows.push(sizedRow("div", beyond(items), faint("in smaller ones")));
  if (count + 1 >= rows.length) return rows;
  const more = moreButton("in smaller ones", rows.splice(count));
  return [rows, sizedRow("div", beyond(items.slice(0, count)), more)];
}

// "leak" or "growing", where that is true of most of the part.
function alarmOfPart({ items, bytes, category }) {
  const those = (alarm) =>
    items.filter(
      (item) => alarmOfItem(item, category) === alarm && isMostlyKept(report.sites[item.site]),
    );
  const isMost = (alarm) => bytes > 0 && total(those(alarm), (item) => item.bytes) > bytes / 2;
  return Object.keys(ALARM_COLOURS).find(isMost);
}

function partColour({ parts }, part) {
  const alarm = alarmOfPart(part);
  if (!alarm) return categoryColour(part.category);
  const rank = parts.filter((other) => alarmOfPart(other) === alarm).indexOf(part);
  return ALARM_COLOURS[alarm][rank] ?? ALARM_COLOURS[alarm].at(-1);
}

function partView(account, part, words) {
  const isNotable = ({ bytes }) => bytes >= NOTABLE_SHARE * account.total_bytes;
  const percent = Math.round((100 * part.bytes) / account.total_bytes);
  const title = [
    swatch({ colour: partColour(account, part) }),
    alarmBadge(alarmOfPart(part)),
    report.words.categories[part.category],
    faint(part.beside ? ", beside that figure" : percent > 0 && ` ${percent}%`),
  ];
  if (!part.items.length) return html("div", { class: "part" }, sizedRow("div", part.bytes, title));
  const count = Math.max(1, Math.min(ITEMS_SHOWN, part.items.filter(isNotable).length));
  return html(
    "details",
    { class: "part", ...(isNotable(part) && { open: "" }) },
    sizedRow("summary", part.bytes, title),
    html("div", { class: "items" }, itemRows(part, words, count)),
  );
}

function wholeBar(account) {
  const piece = (part) =>
    html("span", {
      style: `flex-grow:${part.bytes};background:${partColour(account, part)}`,
      pointermove: (event) =>
        showTip(event, `${formatBytes(part.bytes)} ${report.words.categories[part.category]}`),
      pointerleave: hideTip,
    });
  const parts = account.parts.filter((part) => part.bytes > 0 && !part.beside);
  return html("div", { class: "whole", "aria-hidden": true }, parts.map(piece));
}

function partsView(account, words) {
  const views = (beside) =>
    account.parts.map(
      (part, i) => part.beside === beside && partView(account, part, words.items[i]),
    );
  return html(
    "div",
    { class: "parts" },
    views(false),
    html("div", { class: "sum" }, sizedRow("div", account.total_bytes, "in all")),
    views(true),
  );
}

// Without their shapes, the parts have said as much.
function largestView({ largest }, words) {
  if (!largest.some((block) => block.shape.length)) return null;
  const rows = largest.map((block, i) => {
    const each = block.count > 1 && `each of ${formatCount(block.count)}: `;
    return itemRow(block, block.category, block.bytes, [each, words.largest[i]]);
  });
  const rest = rows.splice(ITEMS_SHOWN);
  const more = moreButton(`${formatCount(rest.length)} more`, rest);
  return html(
    "div",
    { class: "largest" },
    html("h3", {}, "The largest tensors then"),
    rows,
    rest.length > 0 && html("div", { class: "row" }, html("span", {}), more),
  );
}

const savingsView = ({ savings }, words, opening) =>
  (savings.length > 0 || opening) &&
  html(
    "div",
    { class: "savings" },
    html("h3", {}, "What could go"),
    opening && paragraph(opening),
    savings.map((it, i) => itemRow(it, it.category, it.saved_bytes, words.savings[i])),
    savings.length > 1 && paragraph(faint("Each figure is for that change alone.")),
  );

function showAccount(name, { title, moment, sentences = [], idle }) {
  const [account, words] = [report[name], report.words[name]];
  const beside = [savingsView(account, words, idle), largestView(account, words)];
  fill(
    byId(name),
    html(
      "div",
      { class: "heading" },
      html("h2", {}, `${title} ${sayTotal(account)} ${sayCounter(account)}`.trim()),
      faint(moment),
    ),
    sentences.map((sentence) => sentence && paragraph(prose(sentence))),
    wholeBar(account),
    html(
      "div",
      { class: "columns" },
      partsView(account, words),
      beside.some(Boolean) && html("div", {}, beside),
    ),
  ).hidden = false;
}

function showAccounts() {
  const { peak_time } = report.totals;
  const phase = report.phases.findLast(({ start }) => start <= peak_time)?.name;
  const failure = report.findings[report.out_of_memory?.finding];
  if (report.out_of_memory)
    showAccount("out_of_memory", {
      title: "When memory ran out, it had",
      sentences: [failure?.message, failure?.advice],
    });
  if (report.peak)
    showAccount("peak", {
      title: "The peak was",
      moment: `after ${formatTime(peak_time)}${phase ? `, in the phase "${phase}"` : ""}`,
      idle: report.words.idle,
    });
}
