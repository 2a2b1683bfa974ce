// Memory over time: the chart's controls, its marks, and its cursor.

const chart = { measure: "bytes", layers: [], lines: [], zoom: null, scale: null, step: STEPS };

const shown = (series) => series.filter((it) => !it.hidden);

// An upright line, with its words in one of the two rows above the plot.
function mark(kind, time, words, row) {
  const { times, x, width, height } = chart.scale;
  const [at, y] = [x(time), 11 + 13 * row];
  const isLate = at > (kind === "phase" ? width - 80 : width / 2);
  return (
    time >= times[0] &&
    time <= times[STEPS] && [
      svg("line", { class: `mark ${kind}`, x1: at, x2: at, y1: y - 9, y2: height - MARGIN.bottom }),
      svg(
        "text",
        { class: kind, x: at + (isLate ? -5 : 5), y, "text-anchor": isLate ? "end" : "start" },
        words,
      ),
    ]
  );
}

function marks() {
  const { peak, totals } = report;
  const failure = report.findings[report.out_of_memory?.finding];
  const peakBytes = peak?.total_bytes ?? totals.peak_bytes;
  const peakWords = `peak ${formatBytes(peakBytes)}${peak?.drivers ? " in all" : ""}`;
  return [
    report.phases
      .map(({ name, start }) => mark("phase", start, name, 0))
      .filter(Boolean)
      .slice(0, 12),
    failure?.seconds > 0 && mark("failure", failure.seconds, "memory ran out", 0),
    chart.measure === "bytes" && peakBytes > 0 && mark("peak", totals.peak_time, peakWords, 1),
  ];
}

// Puts the cursor at a step, or over the steps from `anchor` to it, and tells what was live there.
function point(step, anchor, tipAt) {
  const { times, x, format, formatStep } = chart.scale;
  const [from, to] = [x(times[step]), x(times[anchor])].sort((a, b) => a - b);
  chart.step = step;
  build(byId("cursor"), { x: from, width: to - from + 1 }, []);
  showTip(
    tipAt,
    html("b", {}, formatStep(step)),
    shown([...chart.layers, ...chart.lines])
      .filter((it) => it.values[step])
      .reverse()
      .map((it) =>
        html("span", {}, swatch(it), html("b", {}, format(it.values[step])), " ", seriesName(it)),
      ),
  );
}

function stopPointing() {
  byId("cursor").setAttribute("width", 0);
  hideTip();
}

function zoomTo(span) {
  if (span && span[1] - span[0] < 1e-6) return;
  chart.zoom = span;
  hideTip();
  drawChart();
}

const clampedStep = (step) => Math.max(0, Math.min(STEPS, Math.round(step)));

function followPointer(area) {
  let pressedAt = null;
  const stepAt = ({ clientX }) => {
    const along = clientX - area.getBoundingClientRect().left - MARGIN.left;
    return clampedStep((STEPS * along) / (chart.scale.width - MARGIN.left - MARGIN.right));
  };
  area.onpointerdown = (event) => {
    pressedAt = stepAt(event);
    area.setPointerCapture(event.pointerId);
  };
  area.onpointermove = (event) => point(stepAt(event), pressedAt ?? stepAt(event), event);
  area.onpointerup = (event) => {
    const [from, to] = [stepAt(event), pressedAt ?? stepAt(event)].sort((a, b) => a - b);
    pressedAt = null;
    if (to - from >= 3) zoomTo([chart.scale.times[from], chart.scale.times[to]]);
  };
  area.onpointercancel = () => (pressedAt = null);
  area.onpointerleave = stopPointing;
}

function followKeys(area) {
  const moves = { ArrowLeft: -5, ArrowRight: 5, Home: -STEPS, End: STEPS };
  area.onkeydown = (event) => {
    const { times } = chart.scale;
    const halfWayTo = (time) => (time + times[chart.step]) / 2;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "+") zoomTo([times[0], times[STEPS]].map(halfWayTo));
    else if (event.key === "-") zoomTo(null);
    else if (!(event.key in moves)) return;
    event.preventDefault();
    const step = clampedStep(chart.step + (moves[event.key] ?? 0));
    const { left, top } = area.getBoundingClientRect();
    point(step, step, { clientX: left + chart.scale.x(chart.scale.times[step]), clientY: top });
  };
  area.onblur = stopPointing;
}

function drawChart() {
  const { measure, layers, lines } = chart;
  const [width, height] = [byId("chart").clientWidth, 250];
  const times = timesIn(chart.zoom ?? wholeSpan(report.sites));
  sampleLayers(layers, measure, times);
  for (const line of lines) line.values = addSamples(zeros(), line.points, times);
  chart.scale = plot({ layers: shown(layers), lines: shown(lines), measure, times, width, height });
  chart.scale.drawing.append(
    svg("g", {}, marks()),
    svg("rect", { id: "cursor", height: height - MARGIN.bottom }),
  );
  fill(byId("chart"), chart.scale.drawing);
  byId("chart-reset").hidden = !chart.zoom;
}

// The height of the stack at each of the times.
function heights(times) {
  sampleLayers(chart.layers, chart.measure, times);
  return times.map((_, i) => total(chart.layers, (layer) => layer.values[i]));
}

function restack() {
  chart.measure = byId("chart-measure").value;
  chart.layers = chartLayers(byId("chart-stacking").value, chart.measure);
  const highest = Math.max(...heights(timesIn(wholeSpan(report.sites))));
  chart.lines = chart.measure === "bytes" ? chartLines(highest) : [];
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
        seriesName(series),
      ),
    ),
  );
}

// Imports and compilers can take most of a short run. The chart then opens where the work starts.
function busySpan() {
  const times = timesIn(wholeSpan(report.sites));
  const stack = heights(times);
  const highest = Math.max(...stack);
  const start = stack.findIndex((height) => height > highest / 10);
  if (start < STEPS / 2) return null;
  return [times[start - Math.ceil((STEPS - start + 10) / 5)], times[STEPS]];
}

function startChart() {
  byId("timeline").hidden = !report.sites.some((site) => site.history.length);
  if (byId("timeline").hidden) return;
  const [area, stacking, measure] = ["chart", "chart-stacking", "chart-measure"].map(byId);
  const alarmed = report.sites.filter((site) => alarmOf(site) && site.verdict === "growing");
  const onlyObjectsGrow = alarmed.length && alarmed.every((site) => site.memory === "none");
  measure.value = report.totals.peak_bytes && !onlyObjectsGrow ? "bytes" : "count";
  fill(
    stacking,
    Object.keys(STACKINGS)
      .filter(isPossible)
      .map((value) => html("option", { value }, `By ${value}`)),
  ).value = bestStacking(measure.value);
  stacking.onchange = measure.onchange = () => {
    restack();
    drawChart();
  };
  byId("chart-reset").onclick = () => {
    zoomTo(null);
    area.focus();
  };
  followPointer(area);
  followKeys(area);
  addEventListener("resize", drawChart);
  restack();
  zoomTo(busySpan());
}
