// What the chart draws: the sites in layers, by category, holder or line; and the sampled figures.

// Warm colours are kept for what is wrong.
const ALARM_COLOURS = {
  leak: ["#dc4a3d", "#f08f86", "#a32a35", "#f2703f", "#c4737c"],
  growing: ["#eaa73c", "#b9791a", "#f2cf7e"],
};
const COLOURS = ["#4a90d9", "#45a883", "#9a72cf", "#52b9cc", "#9db84a", "#4f5bab", "#d48fc4"];
const OTHER_COLOUR = "#8d97a3";
// The same in the chart and in the accounts, and in the order of the chart's layers. What is not
// the user's own memory is dull.
const CATEGORY_COLOURS = {
  workspaces: "#a8917a",
  "unseen-pool": "#7f9468",
  pinned: "#2c7a72",
  managed: "#7b4a86",
  weights: COLOURS[0],
  "optimizer-state": COLOURS[1],
  data: COLOURS[5],
  "kv-cache": COLOURS[6],
  gradients: COLOURS[4],
  activations: COLOURS[2],
  temporaries: COLOURS[3],
  "pool-reserve": "#bcc4cd",
  context: "#66707c",
};
const categoryColour = (category) => CATEGORY_COLOURS[category] ?? OTHER_COLOUR;

const swatch = ({ colour, points }) =>
  html("span", { class: points ? "swatch line" : "swatch", style: `background:${colour}` });
const seriesName = (series) => [alarmBadge(series.alarm), series.name, faint(series.note)];

function byLine(site) {
  const caller = callerOf(site);
  return { name: site.place, note: caller ? ` from ${caller.place}` : "" };
}

const byCategory = ({ category }) => ({
  name: report.words.categories[category],
  colour: categoryColour(category),
});

// What has no known holder goes by its category, where that says more than "your data".
function byHolder(site, isKept) {
  const held = isKept ? site.holder_shares.map(([name, share]) => ({ name, share })) : [];
  const share = 1 - total(held, (it) => it.share);
  const rest = (report.peak && site.category !== "data" ? byCategory : byLine)(site);
  return share > 1e-6 ? [...held, { ...rest, share }] : held;
}

// Each splits a site into named shares that add up to 1.
const STACKINGS = {
  category: (site) => [byCategory(site)],
  holder: byHolder,
  line: (site) => [byLine(site)],
};

function greatest(site, measure) {
  if (measure === "bytes" && !isInUse(site)) return 0;
  return site.history.reduce((most, row) => Math.max(most, row[measure === "bytes" ? 4 : 7]), 0);
}

// A line that keeps small results can make large temporaries too. Those are neither the leak nor
// the holder's, so the site is cut at the most that it can have kept.
function slicesOf(site, measure) {
  const [most, alarm] = [greatest(site, measure), alarmOf(site)];
  const seen = total(site.kept_by, (it) => it.count);
  const each = total(site.kept_by, (it) => it[measure]) / seen;
  const kept = alarm ? site.leaked[measure] : each * Math.max(seen, greatest(site, "count"));
  if (!(kept > 0 && most > 1.25 * kept)) return most ? [{ alarm, isKept: true, most }] : [];
  return [
    { alarm, isKept: true, most: kept, below: kept },
    { alarm: "", isKept: false, most: most - kept, above: kept },
  ];
}

// A report without an account, such as an older one, has no categories.
const isPossible = (stacking) =>
  stacking === "category"
    ? Boolean(report.peak)
    : stacking === "line" || report.sites.some((site) => site.holder_shares.length);

// A leak is best known by its holder or its line, and a model by its categories.
function bestStacking(measure) {
  const shareOf = (sites, partOf) =>
    total(sites, (site) => greatest(site, measure) * partOf(site)) /
    total(sites, (site) => greatest(site, measure));
  const ofModel = ["weights", "gradients", "optimizer-state", "activations", "kv-cache"];
  const leaks = report.sites.filter((site) => site.leak && greatest(site, measure));
  const isModel = report.sites.some((site) => ofModel.includes(site.category));
  if (isModel && isPossible("category") && !leaks.length) return "category";
  const heldPart = (site) => total(site.holder_shares, ([, share]) => share);
  return shareOf(leaks.length ? leaks : report.sites, heldPart) > 0.1 ? "holder" : "line";
}

// All that would read the same in the legend shares a layer. The largest is first.
function allLayers(stacking, measure) {
  const layers = new Map();
  for (const site of report.sites) {
    for (const { alarm, isKept, most, above, below } of slicesOf(site, measure)) {
      for (const { share = 1, ...named } of STACKINGS[stacking](site, isKept)) {
        const key = [alarm, named.name, named.note].join("");
        if (!layers.has(key)) layers.set(key, { ...named, alarm, members: [], most: 0, turns: 0 });
        const layer = layers.get(key);
        layer.members.push({ site, share, above, below });
        layer.most += most * share;
        layer.turns = Math.max(layer.turns, site.allocations / greatest(site, "count"));
      }
    }
  }
  return [...layers.values()].sort((a, b) => b.most - a.most);
}

// The layers that there are colours for and that are thick enough to see, and one for the rest.
function coloured(layers, colours, restColour) {
  const named = layers
    .slice(0, colours.length)
    .filter((layer) => layer.most >= layers[0].most / 200)
    .map((layer, i) => ({ ...layer, colour: colours[i] }));
  const rest = layers.slice(named.length);
  if (!rest.length) return named;
  const members = rest.flatMap((it) => it.members);
  const title = rest.length > 1 && { name: `${formatCount(rest.length)} others`, note: "" };
  return [...named, { ...rest[0], ...title, members, turns: Infinity, colour: restColour }];
}

// From the bottom up. What is least often replaced lies lowest, so that the rest has a level floor.
// Leaks and growth have layers however small they are, and lie on top, where a rise shows.
function chartLayers(stacking, measure) {
  const layers = allLayers(stacking, measure);
  const those = (alarm) => layers.filter((layer) => layer.alarm === alarm);
  const calm = stacking === "category" ? those("") : coloured(those(""), COLOURS, OTHER_COLOUR);
  const alarmed = ["growing", "leak"].flatMap((alarm) => {
    const colours = ALARM_COLOURS[alarm];
    return coloured(those(alarm), colours.slice(0, -1), colours.at(-1)).reverse();
  });
  const level = ({ members, turns }) =>
    stacking === "category"
      ? Object.keys(CATEGORY_COLOURS).indexOf(members[0].site.category)
      : turns;
  return [...calm.sort((a, b) => level(a) - level(b)), ...alarmed];
}

// A line that would flatten the layers, or lie flat beneath them, starts hidden unless it matters.
function chartLines(stackBytes) {
  const { samples, trends } = report.footprint;
  const gauge = (key, name, colour) => ({
    name,
    colour,
    matters: trends[key === "resident" ? "heap" : key].verdict === "growing",
    isSampled: true,
    isAside: key === "resident",
    points: samples.filter((it) => it.bytes[key] !== null).map((it) => [it.time, it.bytes[key]]),
  });
  const reserves = report.pools.map((pool, i) => ({
    name: `Reserved by ${poolName(pool)}`,
    colour: ["var(--faint)", "var(--good)", "var(--link)"][i % 3],
    matters: report.findings.some((it) => it.type === "pool-reserve" && it.pool === i),
    points: pool.seen ? bounds(pool.reserved_history, "bytes").high : [],
  }));
  const lines = [
    gauge("driver", "The driver's figure", "var(--text)"),
    gauge("resident", "The host's resident size", "var(--warn)"),
    ...reserves,
  ];
  for (const line of lines) {
    const most = line.points.reduce((largest, [, bytes]) => Math.max(largest, bytes), 0);
    const isOutOfScale = most > 5 * stackBytes || most < stackBytes / 50;
    line.hidden = !line.matters && (line.isAside || isOutOfScale);
  }
  return lines.filter((line) => line.points.length);
}
