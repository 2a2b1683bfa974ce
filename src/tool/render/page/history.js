// Turns the sites' histories, which are buckets of events, into values at even times.

const STEPS = 500;

const timesIn = ([from, to]) =>
  Array.from({ length: STEPS + 1 }, (_, i) => (i < STEPS ? from + ((to - from) * i) / STEPS : to));
const zeros = () => new Float64Array(STEPS + 1);

// The lowest and the highest that a history can have been, as lines of [time, value]. Within a
// bucket only the extremes are known, and a steady rise or fall is taken to be straight.
function bounds(history, measure) {
  const column = measure === "bytes" ? 3 : 6;
  const [low, high] = [[], []];
  let held = 0;
  for (const row of history) {
    const [first, last] = row;
    const [least, most, final] = row.slice(column, column + 3);
    const rise = least > held && final === most && [least, most];
    const fall = most < held && final === least && [most, least];
    for (const [line, level] of [
      [low, least],
      [high, most],
    ]) {
      const [from, to] = rise || fall || [level, level];
      line.push([first, held], [first, from], [last, to], [last, final]);
    }
    held = final;
  }
  return { low, high };
}

// Adds the line's value at each of the times to `sums`, and returns those. Of a site's, a layer may
// have only a share of what lies between two levels.
function addSamples(sums, points, times, { share = 1, above = 0, below = Infinity } = {}) {
  let next = 0;
  for (let i = 0; i < times.length; i++) {
    while (next < points.length && points[next][0] <= times[i]) next++;
    if (!next) continue;
    const from = points[next - 1];
    const to = points[next];
    const gain = to ? ((to[1] - from[1]) * (times[i] - from[0])) / (to[0] - from[0]) : 0;
    sums[i] += share * Math.max(0, Math.min(from[1] + gain, below) - above);
  }
  return sums;
}

// How far between their bounds a pool's sites are drawn. They are not all at their highest at once,
// and the pool's own history says what they came to together. Without one, it is half way.
function fullness(pool, ranges, measure, times) {
  if (!pool?.in_use_history.length) return times.map(() => 0.5);
  return addSamples(zeros(), bounds(pool.in_use_history, measure).high, times).map((most, i) => {
    const [low, high] = [total(ranges, (it) => it.low[i]), total(ranges, (it) => it.high[i])];
    return high > low ? Math.max(0, Math.min(1, (most - low) / (high - low))) : 0;
  });
}

// Gives each layer, whose `members` are {site, share, above, below}, its `values` at the times.
function sampleLayers(layers, measure, times) {
  const pools = new Map();
  for (const layer of layers) {
    layer.values = zeros();
    for (const { site, ...slice } of layer.members) {
      if (!pools.has(site.pool)) pools.set(site.pool, new Map());
      const ranges = pools.get(site.pool);
      if (!ranges.has(layer)) ranges.set(layer, { low: zeros(), high: zeros() });
      const { low, high } = bounds(site.history, measure);
      addSamples(ranges.get(layer).low, low, times, slice);
      addSamples(ranges.get(layer).high, high, times, slice);
    }
  }
  for (const [pool, ranges] of pools) {
    const parts = fullness(report.pools[pool], [...ranges.values()], measure, times);
    for (const [layer, { low, high }] of ranges)
      parts.forEach((part, i) => (layer.values[i] += low[i] + part * (high[i] - low[i])));
  }
}

function wholeSpan(sites) {
  const end = sites.reduce(
    (last, site) => Math.max(last, site.history.at(-1)?.[1] ?? 0),
    report.time,
  );
  const start = sites.reduce((first, site) => Math.min(first, site.history[0]?.[0] ?? end), end);
  return end > start ? [Math.max(0, start - (end - start) / 50), end] : [0, end || 1];
}
