// What is shown of the chosen event and track.

const figure = (caption, ...content) => element("figure", {}, element("figcaption", {}, ...caption), ...content);

// The place of an event in the valid frames on either side of it.
async function beforeAndAfter(event, show) {
  const seen = frameAt(event.last_seen ?? event.time), first = frameAt(event.time);
  const before = seen < first ? frames[seen] : frames.findLast(one => one.frame < first && one.status === "ok");
  const later = frames.find(one => one.frame > tracks.get(event.track).history.at(-1).frame && one.status === "ok");
  const after = event.event === "erupted" && later && daysOf(later.time) - daysOf(event.time) < 1 ? later : frames[Math.max(first, seen)];
  const { history } = tracks.get(event.track), near = history.findLast(one => one.frame <= seen) ?? history[0];
  const { longitude, latitude } = event.longitude == null ? sightingOf(near.largest) : event;
  const panels = [["Before", before], ["After", after]].filter(([, frame]) => frame).map(async ([name, frame]) => {
    const views = await viewsOf(frame);
    if (!views) return "";
    const rate = 13.35 - 2 * Math.sin(latitude * RADIANS) ** 2; // degrees a day, as seen from the Earth
    const turned = longitude + rate * (daysOf(frame.time) - daysOf(frames[event.longitude == null ? near.frame : seen].time));
    const [x, y] = fromGlobe(views, Math.min(Math.max(turned, -90), 90), latitude);
    const half = views.to_picture[0][0] * Math.min(Math.max(0.6 * near.length + 40, 110), 350);
    const picture = shape("image", { href: `pictures/${frame.stem}.jpg`, width: 1, height: 1 });
    const ring = shape("circle", { class: "place", cx: x, cy: y, r: 0.75 * half });
    const panel = figure([`${name}: ${shortTime(frame.time)}`], shape("svg", { viewBox: `${x - half} ${y - half} ${2 * half} ${2 * half}` }, picture, ring));
    return Object.assign(panel, { onclick: () => show(frame.frame) });
  });
  const lost = event.lost_fraction == null ? "" : `, losing ${fixed(100 * event.lost_fraction)} % of ${fixed(event.area)} arcsec²`;
  const title = element("h2", {}, `Track ${event.track} ${eventName(event)}`, element("small", {}, lost));
  return [title, element("div", { className: "pair" }, ...await Promise.all(panels))];
}

function numbersOf(track, frame) {
  const now = track.history.find(one => one.frame === frame.frame), row = now && sightingOf(now.largest);
  const facts = [["Time", shortTime(frame.time)], ...(!now ? [["Not in this frame", ""]] : [
    ["Area", `${fixed(now.area)} arcsec²`],
    ["Length", `${fixed(now.length)}″${now.pieces > 1 ? `, summed over ${now.pieces} pieces` : ""}`],
    ["Longitude", row.longitude !== null && `${fixed(row.longitude, 1)}°`],
    ["Latitude", row.latitude !== null && `${fixed(row.latitude, 1)}°`],
    ["Velocity", row.velocity !== null && `${fixed(row.velocity, 1)} km/s, spread ${fixed(row.velocity_spread, 1)}`],
    ["Mass", now.mass !== null && `${(now.mass / 1e12).toPrecision(2)} × 10¹² kg`],
    ["Chirality", row.chirality ?? false],
    ["Kind", inWords(row.kind) ?? false],
  ])];
  return facts.filter(([, value]) => value !== false).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

// Charts with a gap wherever a valid frame lacks the track. Returns them, to be redrawn when the frame changes.
function chartsOf(track, holder, currentFrame, show) {
  const seen = new Map(track.history.map(one => [one.frame, one]));
  const marks = track.events.map(event => [frameAt(event.time), inWords(event.event)]), all = [...marks.map(([frame]) => frame), track.history[0].frame, track.history.at(-1).frame];
  const shown = frames.slice(Math.min(...all), Math.max(...all) + 1).filter(frame => frame.status === "ok");
  const seconds = frame => daysOf(frame.time) * 86400, ink = getComputedStyle(document.body).color;
  const margin = (seconds(shown.at(-1)) - seconds(shown[0])) / 25 || 3600;
  const rule = (chart, frame, colour, label = "") => {
    const { ctx, bbox } = chart, x = chart.valToPos(seconds(frames[frame]), "x", true), isLeft = x < bbox.left + bbox.width / 2;
    if (x < bbox.left || x > bbox.left + bbox.width) return;
    Object.assign(ctx, { fillStyle: colour, textAlign: isLeft ? "left" : "right", textBaseline: "bottom" });
    ctx.fillRect(x, bbox.top, uPlot.pxRatio, bbox.height);
    ctx.fillText(` ${label} `, x, bbox.top + bbox.height - 2);
  };
  const quantities = [
    ["Area (arcsec²)", one => one.area],
    ["Length, summed over pieces (arcsec)", one => one.length],
    ["Velocity of the largest piece (km/s)", one => one.largest[VELOCITY], true],
    ["Mass (10¹² kg)", one => one.mass && one.mass / 1e12],
  ].filter(([, value]) => track.history.some(one => value(one) !== null));
  const cells = quantities.map(() => element("div"));
  holder.replaceChildren(...cells);
  return quantities.map(([title, value, isSigned], n) => {
    const axis = { stroke: ink, grid: { stroke: "#8883", width: 1 }, ticks: { show: false } };
    const dates = (_, ticks, __, ___, step) => ticks.map(tick => new Date(1000 * tick).toISOString().slice(...(step < 86400 ? [11, 16] : [5, 10])));
    const chart = new uPlot({
      title, width: cells[n].clientWidth, height: 125, legend: { show: false }, cursor: { y: false, drag: { x: false } },
      tzDate: time => uPlot.tzDate(new Date(1000 * time), "Etc/UTC"),
      scales: { x: { range: (_, low, high) => [low - margin, high + margin] }, y: { range: (_, low, high) => (isSigned ? [Math.min(1.1 * low, -2), Math.max(1.1 * high, 2)] : [0, 1.1 * high]) } },
      axes: [{ ...axis, values: dates, size: 24, space: 55 }, { ...axis, size: 52, space: 24 }],
      series: [{}, { stroke: "#2b7bd0", points: { show: shown.length < 150, size: 5, fill: "#2b7bd0" } }],
      hooks: { draw: [one => [...marks.map(([frame, name]) => [frame, "#d9480f", name]), [currentFrame(), ink]].forEach(mark => rule(one, ...mark))] },
    }, [shown.map(seconds), shown.map(({ frame }) => (seen.has(frame) ? value(seen.get(frame)) : null))], cells[n]);
    chart.over.onclick = () => chart.cursor.idx !== null && show(shown[chart.cursor.idx].frame);
    return chart;
  });
}

function closeUp(view) {
  const [[east, west], [south, north]] = view.square, [[start, end], [low, high]] = view.strip, side = west - east;
  const line = (flat, kind) => shape("polyline", { class: kind, points: flat.join(" "), transform: "scale(1 -1)" });
  const square = (href, ...over) => shape("svg", { viewBox: `${east} ${-north} ${side} ${north - south}` }, shape("image", { href, x: east, y: -north, width: side, height: side }), ...over);
  const strip = href => shape("svg", { viewBox: "0 0 3 1" }, shape("image", { href, width: 3, height: 1, preserveAspectRatio: "none" }));
  const straightened = `Straightened${view.pieces > 1 ? ", largest piece" : ""}: ${fixed(end - start)}″ by ${fixed(high - low)}″`;
  const outlined = square(view.image[0], ...view.outlines.map(outline => line(outline, "outline")), line(view.spine, "spine"));
  const panels = [element("div", {}, figure([`Line centre, ${fixed(side)}″ across`], outlined), figure([straightened], strip(view.image[1])))];
  if (view.velocity) {
    const bar = element("span", { className: "colours" });
    bar.style.background = `linear-gradient(to right, ${data.velocity_colours.map(rgb => `rgb(${rgb})`)})`;
    const scale = [`Velocity: ${fixed(-view.reach, 1)}`, bar, `${fixed(view.reach, 1)} km/s`];
    panels.push(element("div", {}, figure(scale, square(view.velocity[0])), figure([straightened], strip(view.velocity[1]))));
  }
  return panels;
}
