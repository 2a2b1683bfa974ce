// Memory over time: the largest sites stacked, with the sampled figures and the peak.

const GROWING_COLOURS = ["#e4604e", "#eaa73c", "#d873ad"];
const SITE_COLOURS = ["#4a90d9", "#45a883", "#9a72cf", "#52b9cc", "#9db84a", "#5b68b8", "#b08968"];
const OTHER_COLOUR = "#8d97a3";
const MARGIN = { left: 66, right: 14, top: 20, bottom: 22 };
const STEPS = 500;

// A site's history as a line of [time, value]. Within a bucket only the extremes are known: a
// steady rise or fall is drawn as one, and anything else at its middle.
function outline(site, measure) {
  const column = measure === "bytes" ? 3 : 6;
  const points = [];
  let held = 0;
  for (const row of site.history) {
    const [first, last] = row;
    const [least, most, final] = row.slice(column, column + 3);
    const middle = (least + most) / 2;
    let ends = [middle, middle];
    if (least >= held && final === most) ends = [least, most];
    else if (most < held && final === least) ends = [most, least];
    points.push([first, held], [first, ends[0]], [last, ends[1]], [last, final]);
    held = final;
  }
  return points;
}

// Adds the line's value at each of the times to `sums`.
function addSamples(sums, points, times) {
  let next = 0;
  for (let i = 0; i < times.length; i++) {
    while (next < points.length && points[next][0] <= times[i]) next++;
    if (!next) continue;
    const from = points[next - 1];
    const to = points[next];
    sums[i] += to
      ? from[1] + ((to[1] - from[1]) * (times[i] - from[0])) / (to[0] - from[0])
      : from[1];
  }
}

// The smallest of 1, 2, 5, 10, 20... units that is at least `least`.
function decimalStep(least, unit) {
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

const binaryStep = (least) => 2 ** Math.ceil(Math.log2(least));

function ticks(from, to, count, stepFor) {
  const step = stepFor((to - from) / count);
  const first = Math.ceil(from / step);
  return Array.from({ length: count + 1 }, (_, i) => (first + i) * step).filter((at) => at <= to);
}

function wholeSpan(sites) {
  const end = sites.reduce(
    (last, site) => Math.max(last, site.history.at(-1)?.[1] ?? 0),
    report.time,
  );
  const start = sites.reduce((first, site) => Math.min(first, site.history[0]?.[0] ?? end), end);
  return end > start ? [Math.max(0, start - (end - start) / 50), end] : [0, end || 1];
}

// Layers are {sites, colour}, and lines {points, colour}. Returns the drawing and its scales.
function plot({ layers, lines = [], measure, span, width, height, least = 0 }) {
  const times = Array.from(
    { length: STEPS + 1 },
    (_, i) => span[0] + ((span[1] - span[0]) * i) / STEPS,
  );
  times[STEPS] = span[1];
  let floor = times.map(() => 0);
  for (const layer of layers) {
    layer.values = times.map(() => 0);
    for (const site of layer.sites) addSamples(layer.values, outline(site, measure), times);
    layer.floor = floor;
    layer.top = floor = floor.map((below, i) => below + layer.values[i]);
  }
  for (const line of lines) addSamples((line.values = times.map(() => 0)), line.points, times);
  const top = 1.05 * Math.max(1, least, ...floor, ...lines.flatMap((line) => line.values));

  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (time) =>
    MARGIN.left + ((right - MARGIN.left) * (time - span[0])) / (span[1] - span[0]);
  const y = (value) => bottom - ((bottom - MARGIN.top) * value) / top;
  const path = (values) =>
    values.map((value, i) => `${x(times[i]).toFixed(1)},${y(value).toFixed(1)}`);
  const format = measure === "bytes" ? formatBytes : formatCount;
  const valueStep = measure === "bytes" ? binaryStep : (rough) => decimalStep(rough, 1);
  const [timeName, timeUnit] = unitFor(span[1] / 2, TIME_UNITS);

  const drawing = svg(
    "svg",
    { width, height, role: "img", "aria-label": `Live ${measure} over time` },
    ticks(0, top, Math.round(height / 38), valueStep)
      .filter(Number.isInteger)
      .map((value) => [
        svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
    ticks(...span, Math.round(width / 110), (rough) => decimalStep(rough, timeUnit)).map((time) =>
      svg(
        "text",
        { x: x(time), y: height - 5, "text-anchor": x(time) > right - 20 ? "end" : "middle" },
        `${+(time / timeUnit).toPrecision(9)} ${timeName}`,
      ),
    ),
    layers.map((layer) =>
      svg("polygon", {
        class: "layer",
        fill: layer.colour,
        points: [...path(layer.top), ...path(layer.floor).reverse()].join(" "),
      }),
    ),
    lines.map((line) =>
      svg("polyline", {
        class: "gauge",
        stroke: line.colour,
        points: path(line.values)
          .filter((_, i) => times[i] >= line.points[0][0])
          .join(" "),
      }),
    ),
  );
  return { drawing, times, x, y, format };
}

// The sites that would have the same name in the legend share a layer.
function siteGroups(measure) {
  const column = measure === "bytes" ? 4 : 7;
  const groups = new Map();
  for (const site of report.sites) {
    const most = site.history.reduce((largest, row) => Math.max(largest, row[column]), 0);
    if (!most || (measure === "bytes" && !isInUse(site))) continue;
    const key = [site.place, callerOf(site)?.place, isGrowing(site)].join("\n");
    if (!groups.has(key)) groups.set(key, { sites: [], most: 0, name: () => siteName(site) });
    groups.get(key).sites.push(site);
    groups.get(key).most += most;
  }
  return [...groups.values()].sort((a, b) => b.most - a.most);
}

// A few growing sites have a layer however small they are, and lie on top, where growth shows.
function largestLayers(measure) {
  const groups = siteGroups(measure);
  const growing = groups
    .filter(({ sites }) => isGrowing(sites[0]))
    .slice(0, GROWING_COLOURS.length);
  const unplaced = groups.filter((group) => !growing.includes(group));
  const others = unplaced.splice(0, SITE_COLOURS.length - growing.length);
  const rest = unplaced.flatMap(({ sites }) => sites);
  const coloured = (some, colours) => some.map((group, i) => ({ ...group, colour: colours[i] }));
  others.sort((a, b) => a.sites[0].history[0][0] - b.sites[0].history[0][0]);
  return [
    rest.length && {
      sites: rest,
      colour: OTHER_COLOUR,
      name: () => counted(rest.length, "other site"),
    },
    ...coloured(others, SITE_COLOURS),
    ...coloured(growing, GROWING_COLOURS).reverse(),
  ].filter(Boolean);
}

function gaugeLines() {
  const { samples, trends } = report.footprint;
  const gauges = [
    ["driver", "The driver's figure", "var(--text)", false],
    ["resident", "The host's resident size", "var(--warn)", trends.heap.verdict !== "growing"],
  ];
  const reserves = report.pools
    .filter((pool) => pool.seen)
    .map((pool) => ({
      name: () => `Reserved by ${poolName(pool)}`,
      colour: "var(--faint)",
      hidden: false,
      points: pool.reserved_history.flatMap((row, i, rows) => [
        [row[0], i ? rows[i - 1][5] : 0],
        [row[1], row[5]],
      ]),
    }));
  return gauges
    .map(([gauge, name, colour, hidden]) => ({
      name: () => name,
      colour,
      hidden,
      points: samples
        .filter((it) => it.bytes[gauge] !== null)
        .map((it) => [it.time, it.bytes[gauge]]),
    }))
    .concat(reserves)
    .filter((line) => line.points.length);
}

const chart = { measure: "bytes", layers: [], lines: [], zoom: null };

function swatch(series) {
  return html("span", {
    class: series.points ? "swatch line" : "swatch",
    style: `background:${series.colour}`,
  });
}

function marks(scale, span, width, height, withPeak) {
  const { peak_bytes, peak_time } = report.totals;
  const inSpan = (time) => time >= span[0] && time <= span[1];
  const isLate = scale.x(peak_time) > width / 2;
  return [
    report.phases
      .filter((phase) => inSpan(phase.start))
      .slice(0, 12)
      .map(({ name, start }) => [
        svg("line", {
          class: "phase",
          x1: scale.x(start),
          x2: scale.x(start),
          y1: 2,
          y2: height - MARGIN.bottom,
        }),
        svg("text", { x: scale.x(start) + 4, y: 11 }, name),
      ]),
    withPeak &&
      inSpan(peak_time) && [
        svg("circle", { class: "peak", cx: scale.x(peak_time), cy: scale.y(peak_bytes), r: 4 }),
        svg(
          "text",
          {
            class: "peak",
            x: scale.x(peak_time) + (isLate ? -8 : 8),
            y: scale.y(peak_bytes) - 6,
            "text-anchor": isLate ? "end" : "start",
          },
          `peak ${formatBytes(peak_bytes)}`,
        ),
      ],
  ];
}

function followPointer(scale, shown, height) {
  const { drawing, times, x, format } = scale;
  const cursor = drawing.appendChild(
    svg("rect", { class: "cursor", height: height - MARGIN.bottom }),
  );
  let pressedAt = null;
  const stepAt = (event) => {
    const along =
      (event.clientX - drawing.getBoundingClientRect().left - x(times[0])) /
      (x(times[STEPS]) - x(times[0]));
    return Math.max(0, Math.min(STEPS, Math.round(along * STEPS)));
  };
  const selection = (event) => [stepAt(event), pressedAt ?? stepAt(event)].sort((a, b) => a - b);
  drawing.onpointerdown = (event) => {
    pressedAt = stepAt(event);
    drawing.setPointerCapture(event.pointerId);
  };
  drawing.onpointermove = (event) => {
    const [from, to] = selection(event).map((step) => x(times[step]));
    const step = stepAt(event);
    build(cursor, { x: from, width: to - from + 1 }, []);
    showTip(
      event,
      html("b", {}, formatTime(times[step])),
      shown
        .filter((series) => series.values[step])
        .reverse()
        .map((series) =>
          html(
            "span",
            {},
            swatch(series),
            html("b", {}, format(series.values[step])),
            " ",
            series.name(),
          ),
        ),
    );
  };
  drawing.onpointerup = (event) => {
    const [from, to] = selection(event);
    pressedAt = null;
    if (to - from < 3 || times[to] - times[from] < 1e-6) return;
    chart.zoom = [times[from], times[to]];
    hideTip();
    drawChart();
  };
  drawing.onpointerleave = () => {
    cursor.setAttribute("width", 0);
    hideTip();
  };
}

function drawChart() {
  const [width, height] = [byId("chart").clientWidth, 240];
  const { measure } = chart;
  const span = chart.zoom || wholeSpan(report.sites);
  const [layers, lines] = [chart.layers, chart.lines].map((all) => all.filter((it) => !it.hidden));
  const withPeak =
    measure === "bytes" && layers.length === chart.layers.length && report.totals.peak_bytes > 0;
  const least = withPeak && !chart.zoom ? report.totals.peak_bytes : 0;
  const scale = plot({ layers, lines, measure, span, width, height, least });
  scale.drawing.append(svg("g", {}, marks(scale, span, width, height, withPeak)));
  followPointer(scale, [...layers, ...lines], height);
  fill(byId("chart"), scale.drawing);
  byId("chart-reset").hidden = !chart.zoom;
}

function chooseChartMeasure(measure) {
  byId("chart-measure").value = chart.measure = measure;
  chart.layers = largestLayers(measure);
  chart.lines = measure === "bytes" ? gaugeLines() : [];
  const toggle = (series) => (event) => {
    series.hidden = !series.hidden;
    event.currentTarget.setAttribute("aria-pressed", !series.hidden);
    drawChart();
  };
  fill(
    byId("legend"),
    [...[...chart.layers].reverse(), ...chart.lines].map((series) =>
      html(
        "button",
        { class: "plain", "aria-pressed": !series.hidden, click: toggle(series) },
        swatch(series),
        series.name(),
      ),
    ),
  );
  drawChart();
}

function startChart() {
  byId("timeline").hidden = !report.sites.some((site) => site.history.length);
  if (byId("timeline").hidden) return;
  byId("chart-measure").onchange = (event) => chooseChartMeasure(event.target.value);
  byId("chart-reset").onclick = () => {
    chart.zoom = null;
    drawChart();
  };
  addEventListener("resize", drawChart);
  const growing = report.sites.filter(isGrowing);
  const onlyObjectsGrow = growing.length && growing.every((site) => site.memory === "none");
  chooseChartMeasure(report.totals.peak_bytes && !onlyObjectsGrow ? "bytes" : "count");
}

function siteChart(site, width) {
  const measure = site.history.some((row) => row[4]) ? "bytes" : "count";
  const layers = [{ sites: [site], colour: (isGrowing(site) ? GROWING_COLOURS : SITE_COLOURS)[0] }];
  return plot({ layers, measure, span: wholeSpan([site]), width, height: 130 }).drawing;
}
