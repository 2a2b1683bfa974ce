// The flame graph, with the outermost callers on top.

const FLAME_ROW = 22;
const NARROWEST_SHARE = 0.003;
// Of a stack with none of the user's frames, which can be a hundred deep.
const LIBRARY_DEPTH = 6;

const inUse = (site, bytes) => isInUse(site) && bytes;

const FLAME_MEASURES = [
  {
    name: "Leaked bytes",
    format: formatBytes,
    of: (site) => site.leak && site.leaked.bytes,
  },
  { name: "Leaked objects", format: formatCount, of: (site) => site.leak && site.leaked.count },
  {
    name: "Bytes at the peak",
    format: formatBytes,
    of: (site) => inUse(site, site.at_peak.bytes),
  },
  { name: "Live bytes", format: formatBytes, of: (site) => inUse(site, site.live_bytes) },
  { name: "Live objects", format: formatCount, of: (site) => site.live_count },
  { name: "Bytes gained", format: formatBytes, of: (site) => inUse(site, site.bytes_change) },
  {
    name: "Bytes by holder",
    format: formatBytes,
    of: (site) =>
      Math.min(site.kept_by[0]?.bytes ?? 0, site.leak ? site.leaked.bytes : site.live_bytes),
    top: (site) => ({ place: site.kept_by[0].path, function: "", file: "", is_user: true }),
  },
  {
    name: "Bytes in pool blocks",
    format: formatBytes,
    of: (site) => site.memory === "pooled" && site.live_bytes,
  },
  {
    name: "Imported bytes",
    format: formatBytes,
    of: (site) => site.memory === "imported" && site.live_bytes,
  },
  { name: "Allocations", format: formatCount, of: (site) => site.allocations },
].filter((measure) => report.sites.some((site) => measure.of(site) > 0));

const flameNode = (name, parent, frame) => ({
  name,
  parent,
  frame,
  value: 0,
  leak: 0,
  growing: 0,
  children: new Map(),
});

function flameTree(measure, withLibraries) {
  const root = flameNode("all", null);
  for (const site of report.sites) {
    const value = measure.of(site);
    if (!(value > 0)) continue;
    const frames = site.frames.filter(
      (frame, i) =>
        withLibraries ||
        frame.is_user ||
        (site.user_frame === null && i < site.mainFrame + LIBRARY_DEPTH),
    );
    if (measure.top) frames.push(measure.top(site));
    let node = root;
    for (const frame of [...frames.reverse(), null]) {
      const name = frame ? frame.place : site.api;
      const key = frame ? name + frame.file : name;
      if (!node.children.has(key)) node.children.set(key, flameNode(name, node, frame));
      node = node.children.get(key);
      node.value += value;
      if (alarmOf(site)) node[alarmOf(site)] += value;
    }
    node.site ??= site;
    root.value += value;
  }
  return root;
}

function flameTone(node) {
  const alarm = ["leak", "growing"].find((it) => node[it] > node.value / 2);
  if (alarm && (node.site || node.frame.is_user)) return alarm;
  return node.frame?.is_user ? "user" : "";
}

function drawFlame(focus, measure, whole) {
  const boxes = [];
  let rows = 0;
  const addBox = (node, row, left, share) => {
    const figure = measure.format(node.value);
    const describe = (event) =>
      showTip(
        event,
        html("b", {}, node.frame?.function || node.name),
        node.frame?.language && faint(frameSource(node.frame)),
        `${figure}, ${rounded((100 * node.value) / whole)}% of all`,
        node.leak > 0 && `${measure.format(node.leak)} of it at sites that leak`,
        node.growing > 0 && `${measure.format(node.growing)} of it at growing sites`,
      );
    const choose = () => {
      hideTip();
      if (node.site) return revealSite(node.site);
      drawFlame(node, measure, whole);
      // The box that had the focus is gone. Its successor ends the trail from the root.
      byId("flame").children[row].focus();
    };
    rows = Math.max(rows, row + 1);
    boxes.push(
      html(
        "button",
        {
          class: flameTone(node),
          style: `top:${row * FLAME_ROW}px;left:${100 * left}%;width:${100 * share}%`,
          pointermove: describe,
          pointerleave: hideTip,
          click: choose,
        },
        `${node.name}: ${figure}`,
      ),
    );
  };
  const addChildren = (node, row, left) => {
    for (const child of [...node.children.values()].sort((a, b) => b.value - a.value)) {
      const share = child.value / focus.value;
      if (share < NARROWEST_SHARE) break;
      addBox(child, row, left, share);
      addChildren(child, row + 1, left);
      left += share;
    }
  };
  const trail = [];
  for (let node = focus; node; node = node.parent) trail.unshift(node);
  trail.forEach((node, row) => addBox(node, row, 0, 1));
  addChildren(focus, trail.length, 0);
  fill(byId("flame"), boxes).style.height = `${rows * FLAME_ROW}px`;
}

function startFlame() {
  byId("stacks").hidden = !FLAME_MEASURES.length;
  if (byId("stacks").hidden) return;
  const [choice, libraries] = [byId("flame-measure"), byId("flame-libraries")];
  fill(
    choice,
    FLAME_MEASURES.map(({ name }) => html("option", {}, name)),
  );
  // The page opens on the first view that shows the worst site, if that is a leak.
  const [worst] = report.sites;
  choice.selectedIndex = Math.max(
    0,
    FLAME_MEASURES.findIndex((measure) => !worst.leak || measure.of(worst) > 0),
  );
  choice.onchange = libraries.onchange = () => {
    const measure = FLAME_MEASURES[choice.selectedIndex];
    const root = flameTree(measure, libraries.checked);
    drawFlame(root, measure, root.value);
  };
  choice.onchange();
}
