// Draws stacked layers and lines over time, with their axes.

const MARGIN = { left: 66, right: 14, top: 30, bottom: 22 };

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

// Between readings that lie far apart the line is a guess, so it shows where they are.
function fewReadings({ isSampled, points }, [from, to]) {
  const readings = isSampled ? points.filter(([time]) => time >= from && time <= to) : [];
  return readings.length <= 40 ? readings : [];
}

// Layers and lines have a colour, and `values` at the times. Returns the drawing and its scales.
function plot({ layers, lines = [], measure, times, width, height }) {
  const span = [times[0], times[STEPS]];
  let floor = zeros();
  for (const layer of layers) {
    layer.floor = floor;
    layer.top = floor = floor.map((below, i) => below + layer.values[i]);
  }
  const top = 1.05 * Math.max(1, ...floor, ...lines.map((line) => Math.max(...line.values)));

  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (time) =>
    MARGIN.left + ((right - MARGIN.left) * (time - span[0])) / (span[1] - span[0]);
  const y = (value) => bottom - ((bottom - MARGIN.top) * value) / top;
  const path = (values) =>
    [...values].map((value, i) => `${x(times[i]).toFixed(1)},${y(value).toFixed(1)}`);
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
    lines.map((line) =>
      fewReadings(line, span).map(([time, value]) =>
        svg("circle", { cx: x(time), cy: y(value), r: 3, fill: line.colour }),
      ),
    ),
  );
  // With enough digits to tell one step from the next, however far it is zoomed.
  const digits = Math.max(0, Math.ceil(-Math.log10((times[1] - times[0]) / timeUnit)));
  const formatStep = (step) => `${+(times[step] / timeUnit).toFixed(digits)} ${timeName}`;
  return { drawing, times, x, format, formatStep, width, height };
}

function siteChart(site, width) {
  const measure = site.history.some((row) => row[4]) ? "bytes" : "count";
  const times = timesIn(wholeSpan([site]));
  const values = addSamples(zeros(), bounds(site.history, measure).high, times);
  const layers = [{ values, colour: (ALARM_COLOURS[alarmOf(site)] ?? COLOURS)[0] }];
  return plot({ layers, measure, times, width, height: 140 }).drawing;
}
