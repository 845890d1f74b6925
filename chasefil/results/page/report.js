const byId = id => document.getElementById(id);
// Each frame is a line that ends in a comma, so that a run can add one. A null closes their list.
const stored = JSON.parse(byId("data").textContent), data = stored.rest;
const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);
const span = values => values.reduce(([low, high], one) => [Math.min(low, one), Math.max(high, one)], [Infinity, -Infinity]);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const shortTime = time => time.slice(0, 19).replace("T", " ");

const frames = stored.frames.slice(0, -1), inputs = [...frames, ...data.misses];
const allSightings = frames.flatMap(frame => frame.sightings)
  .map(values => Object.fromEntries(data.sighting_columns.map((name, n) => [name, values[n]])));
const hasVelocity = allSightings.some(row => row.velocity !== null);
const EVENT_ORDER = ["erupted", "disappeared", "formed", "split", "merged", "same_as", "rotated_out", "rotated_in"];
const STATUS_ORDER = ["failed", "suspect", "skipped"];

// A track's history has an entry for each frame in which it was seen, with its pieces taken together.
const tracks = new Map();
for (const [number, sightings] of Map.groupBy(allSightings, row => row.track)) {
  const history = [...Map.groupBy(sightings, row => row.frame)].map(([frame, pieces]) => (
    { frame, pieces, area: total(pieces, "area"), length: total(pieces, "length") }));
  const fullest = history.reduce((best, one) => (one.area > best.area ? one : best));
  const fitted = sightings.filter(row => Number.isFinite(row.velocity));
  const fastest = fitted.length ? fitted.reduce((a, b) => (Math.abs(b.velocity) > Math.abs(a.velocity) ? b : a)) : null;
  const longest = span(history.map(one => one.length))[1];
  tracks.set(number, { number, history, fullest, fitted, fastest, longest, events: new Set() });
}
// A corrected mask may have taken away every sighting of a track.
const events = data.events.filter(event => tracks.has(event.track));
for (const event of events) tracks.get(event.track).events.add(event.event);

const state = { frame: 0, track: null, views: null, timer: null };

const sizeOf = event => tracks.get(event.track).fullest.area;
sortableTable(
  byId("events"),
  events.toSorted((a, b) => EVENT_ORDER.indexOf(a.event) - EVENT_ORDER.indexOf(b.event) || sizeOf(b) - sizeOf(a)),
  [
    ["Event", row => row.event + (row.other_track ? ` ${row.event === "merged" ? "into " : ""}${row.other_track}` : "")
      + (row.confirmed === false ? " (unconfirmed)" : "")],
    ["Time (UTC)", row => shortTime(row.time)],
    ["Track", row => row.track, 0],
    ["Largest area (arcsec²)", sizeOf, 0],
  ],
  {
    // The last sighting up to the event, so that there is something to see of a filament that has gone.
    choose(event) {
      const { history } = tracks.get(event.track);
      chooseTrack(event.track, (history.findLast(one => frames[one.frame].time <= event.time) ?? history[0]).frame);
    },
    alarming: row => row.event === "erupted",
    empty: "No events.",
  },
);

// Format 1, which has no orientation, recorded a turn but did not correct it.
const turnOf = ({ turn, mirrored, orientation }) => (!turn ? "" : orientation
  ? `North was turned by ${turn}°${mirrored ? ", and east mirrored" : ""}. Its positions have been corrected.`
  : `North is turned by ${turn}° against the other frames, so its positions are wrong.`);
sortableTable(
  byId("problems"),
  [...STATUS_ORDER.flatMap(status => inputs.filter(input => input.status === status)), ...inputs.filter(input => input.turn)],
  [["Status", row => row.status], ["File", row => row.file], ["Reason", row => row.reason || turnOf(row)]],
  {
    choose: row => row.frame >= 0 && showFrame(row.frame),
    alarming: row => row.status === "failed",
    empty: "None: every input is sound.",
  },
);

const byArea = [...tracks.values()].sort((a, b) => b.fullest.area - a.fullest.area);
const markTracks = sortableTable(
  byId("tracks"),
  byArea,
  [
    ["Track", row => row.number, 0],
    ["First seen (UTC)", row => shortTime(frames[row.history[0].frame].time).slice(0, 16)],
    ["Frames", row => row.history.length, 0],
    ["Max area (arcsec²)", row => row.fullest.area, 0],
    ["Max length (arcsec)", row => row.longest, 0],
    ["Lat. (°)", row => row.fullest.pieces[0].latitude, 0],
    ...(hasVelocity ? [["Peak v (km/s)", row => row.fastest?.velocity ?? null, 1]] : []),
    ["Events", row => [...row.events].join(", ") || null],
  ],
  { choose: row => chooseTrack(row.number), alarming: row => row.events.has("erupted"), empty: "No tracks." },
);

// Stays on the present frame if the track is in it, and else goes to where the track is largest.
function chooseTrack(number, frame) {
  const track = (state.track = tracks.get(number));
  markTracks(row => row === track);
  showFrame(frame ?? (track.history.some(one => one.frame === state.frame) ? state.frame : track.fullest.frame));
}

function showFrame(number) {
  const frame = frames[(state.frame = byId("slider").value = number)];
  byId("picture").src = byId("full-size").href = `pictures/${frame.stem}.jpg`;
  const facts = [`Frame ${number} (0 to ${frames.length - 1})`, frame.instrument, counted(frame.filaments, "filament"), frame.file];
  const warning = frame.reason ? ` Suspect, and kept out of the tracks: ${frame.reason}` : ` ${turnOf(frame)}`;
  byId("caption").replaceChildren(facts.filter(Boolean).join(" · "), element("span", { className: "alarm" }, warning));
  if (state.track) drawHistory(state.track);
  const script = element("script", { src: `views/${frame.stem}.js` });
  script.onload = () => script.remove();
  script.onerror = () => {
    script.remove();
    receiveViews(frame.stem, { tracks: {}, missing: true });
  };
  document.head.append(script);
}

// Each script in views/ calls this.
function receiveViews(stem, views) {
  if (stem !== frames[state.frame].stem) return;
  const boxes = Object.entries(views.tracks).map(([track, { bounds: [[east, west], [south, north]] }]) => {
    const [[zoom, , x], [, , y]] = views.to_picture;
    const box = element("button", { title: `Track ${track}`, tabIndex: -1, onclick: () => chooseTrack(+track) });
    box.classList.toggle("chosen", +track === state.track?.number);
    const place = { left: x + zoom * east, top: y - zoom * north, width: zoom * (west - east), height: zoom * (north - south) };
    for (const [side, share] of Object.entries(place)) box.style[side] = `${100 * share}%`;
    box.style.zIndex = Math.round(1 / (place.width + place.height)); // small boxes lie over large ones
    return box;
  });
  byId("boxes").replaceChildren(...boxes);
  const view = views.tracks[state.track?.number];
  const note = views.missing ? "The folder views must lie beside this page." : "This track is not in this frame.";
  if (state.track) byId("close-up").replaceChildren(...(view ? closeUp(view) : [element("p", { className: "empty" }, note)]));
}

function drawHistory({ number, history, fitted, events }) {
  const start = frames[history[0].frame].time, milliseconds = frame => Date.parse(`${frames[frame].time}Z`);
  const age = frame => (milliseconds(frame) - milliseconds(history[0].frame)) / 36e5;
  const life = age(history.at(-1).frame), [unit, hours] = life > 72 ? ["Days", 24] : ["Hours", 1];
  const when = frame => age(frame) / hours, margin = life / hours / 20 || 1, times = [-margin, life / hours + margin];
  byId("track-title").replaceChildren(
    `Track ${number} `, element("small", {}, [`first seen ${shortTime(start)}`, ...events].join(", ")));

  const chart = (title, label, range, points) => {
    const plot = axes(title, [times, range], [`${unit} since first seen`, label], fitted.length ? 170 : 285, 95);
    shape(plot.svg, "path", { class: "dots", d: points.map(([t, value]) => `M${plot.x(t)} ${plot.y(value)}h0`).join("") });
    const now = when(state.frame);
    if (times[0] <= now && now <= times[1]) plot.line(range.map(value => [now, value]), "now");
    plot.svg.onclick = event => {
      const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.svg.getScreenCTM().inverse());
      const distance = one => Math.abs(plot.x(when(one.frame)) - x);
      showFrame(history.reduce((a, b) => (distance(b) < distance(a) ? b : a)).frame);
    };
    return plot;
  };
  const charts = [["Area", "arcsec²", "area"], ["Length", "arcsec", "length"]].map(([title, label, key]) => {
    const points = history.map(one => [when(one.frame), one[key]]);
    const plot = chart(title, label, [0, 1.1 * span(history.map(one => one[key]))[1]], points);
    plot.line(points, "series");
    return plot;
  });
  if (fitted.length) {
    const reach = 1.1 * Math.max(span(fitted.map(one => Math.abs(one.velocity) + one.velocity_spread))[1], 1);
    const plot = chart("Velocity, with its spread", "km/s", [-reach, reach], fitted.map(one => [when(one.frame), one.velocity]));
    const bar = ({ frame, velocity, velocity_spread: spread }) =>
      `M${plot.x(when(frame))} ${plot.y(velocity - spread)}V${plot.y(velocity + spread)}`;
    shape(plot.svg, "path", { class: "spread", d: fitted.map(bar).join("") });
    plot.line(times.map(time => [time, 0]), "axis");
    charts.push(plot);
  }
  byId("history").replaceChildren(...charts.map(plot => plot.svg));
}

function closeUp(view) {
  const pairs = flat => Array.from({ length: flat.length / 2 }, (_, n) => flat.slice(2 * n, 2 * n + 2));
  const kinds = [["Line centre", view.image], ...(view.velocity ? [["Velocity", view.velocity]] : [])];
  const panel = (title, href, ranges, labels, height) => {
    const plot = axes(title, ranges, labels, 250, height, 60);
    shape(plot.svg, "image", { href, preserveAspectRatio: "none", ...plot.box });
    if (view.velocity?.includes(href)) colourBar(plot, data.velocity_colours, view.reach, "km/s");
    return plot;
  };
  const maps = kinds.map(([title, [href]]) => panel(title, href, view.square, ["Solar X (arcsec)", "Solar Y (arcsec)"], 250));
  for (const outline of view.outlines) maps[0].line(pairs(outline), "outline");
  maps[0].line(pairs(view.spine), "spine");
  const strips = kinds.map(([title, [, href]]) =>
    panel(`${title}, straightened${view.pieces > 1 ? " (largest piece)" : ""}`, href, view.strip, ["Along the spine (arcsec)", "Across (arcsec)"], 85));
  return [...maps, ...strips].map(plot => plot.svg);
}

const step = by => showFrame((state.frame + by + frames.length) % frames.length);
const counts = STATUS_ORDER.map(status => [inputs.filter(input => input.status === status).length, status]);
byId("summary").textContent = [
  counted(frames.length, "frame"),
  ...(frames.length ? [`${shortTime(frames[0].time)} to ${shortTime(frames.at(-1).time)} UTC`] : []),
  counted(tracks.size, "track"),
  counted(events.length, "event"),
  ...counts.filter(([count]) => count).map(pair => pair.join(" ")),
].join(" · ");
byId("viewer").hidden = !frames.length;
if (frames.length) {
  byId("slider").max = frames.length - 1;
  byId("slider").oninput = event => showFrame(+event.target.value);
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("play").onclick = event => {
    state.timer = state.timer ? clearInterval(state.timer) : setInterval(step, 400, 1);
    event.target.textContent = state.timer ? "Pause" : "Play";
  };
  document.onkeydown = event => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && event.target !== byId("slider") && !event.altKey && !event.metaKey) step(by);
  };
  if (byArea.length) chooseTrack((byArea.find(track => track.events.has("erupted")) ?? byArea[0]).number);
  else showFrame(0);
}
