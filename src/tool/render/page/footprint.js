// Tables of the driver's figure, the pools, and what is live.

function barTable(title, rows) {
  const most = rows.reduce((largest, [, bytes]) => Math.max(largest, bytes), 1);
  return (
    rows.length > 0 && [
      html("h3", {}, title),
      html(
        "table",
        {},
        rows.map(([name, bytes]) =>
          html(
            "tr",
            {},
            html("td", {}, name),
            html("td", { class: "number" }, formatBytes(bytes)),
            html(
              "td",
              { class: "wide" },
              html("div", { class: "bar", style: `width:${(100 * Math.max(0, bytes)) / most}%` }),
            ),
          ),
        ),
      ),
    ]
  );
}

function showFootprint() {
  const several = (rows) => (rows.length > 1 ? rows.sort((a, b) => b[1] - a[1]).slice(0, 16) : []);
  const split = (amounts) =>
    several(
      Object.entries(amounts)
        .map(([name, { bytes }]) => [name, bytes])
        .filter(([, bytes]) => bytes),
    );
  const tables = html(
    "div",
    { class: "scrolls" },
    barTable(
      "The driver's figure",
      report.footprint.parts.map(({ name, bytes }) => [name, bytes]),
    ),
    report.pools
      .filter((pool) => pool.peak_reserved_bytes)
      .map((pool) =>
        barTable(poolName(pool), [
          ...(pool.seen ? [["in use", pool.in_use.bytes]] : []),
          ["reserved", pool.reserved_bytes],
          ...(pool.seen ? [["in use at its peak", pool.peak_in_use_bytes]] : []),
          ["reserved at its peak", pool.peak_reserved_bytes],
        ]),
      ),
    barTable("Live, by memory", split(report.totals.by_memory)),
    barTable("Live, by owner", split(report.totals.by_owner)),
    barTable(
      "Live, by device",
      several(report.devices.map((it) => [`${it.ordinal}: ${it.name}`, it.live_bytes])),
    ),
    barTable(
      "Live, by thread",
      several(
        report.threads.map((it) => [
          `${it.name} (${it.id}${it.ended ? ", ended" : ""})`,
          it.live_bytes,
        ]),
      ),
    ),
  );
  byId("footprint").hidden = !tables.children.length;
  byId("footprint").append(tables);
}
