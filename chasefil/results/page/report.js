// The page's state, which its address holds, and the controls that change it.

const state = { tab: "events", frame: 0, track: null, event: null };
let timer = null, charts = [];

const lostArea = event => (event.area ?? tracks.get(event.track).fullest.area) * (event.lost_fraction ?? 1);
const keyOf = event => `${event.track},${event.event},${event.time}`;
const latest = track => sightingOf(track.history.at(-1).largest), fullest = track => sightingOf(track.fullest.largest);
const STATUS_ORDER = ["failed", "suspect", "skipped"];
const byArea = [...tracks.values()].sort((a, b) => b.fullest.area - a.fullest.area);
const byWeight = events.toSorted((a, b) => EVENT_ORDER.indexOf(a.event) - EVENT_ORDER.indexOf(b.event) || lostArea(b) - lostArea(a));

const lists = {
  events: table("events", byWeight, [
    ["Event", eventName],
    ["Time (UTC)", row => shortTime(row.time).slice(0, 16)],
    ["Track", row => row.track, 0],
    ["Area (arcsec²)", row => row.area ?? tracks.get(row.track).fullest.area, 0],
    ["Lost (%)", row => (row.lost_fraction == null ? null : 100 * row.lost_fraction), 0],
    ["Lon. (°)", row => row.longitude, 0],
    ["Lat. (°)", row => row.latitude, 0],
  ], { choose: event => go(stateOf(event)), alarming: row => row.event === "erupted", empty: "No events." }),
  tracks: table("tracks", byArea, [
    ["Track", row => row.number, 0],
    ["First seen (UTC)", row => shortTime(frames[row.history[0].frame].time).slice(0, 16)],
    ["Frames", row => row.history.length, 0],
    ["Largest (arcsec²)", row => row.fullest.area, 0],
    ["Longest (″, all pieces)", row => row.longest, 0],
    ["Lat. (°)", row => fullest(row).latitude, 0],
    ...(hasVelocity ? [["Fastest (km/s)", row => row.fastest, 1], ["Mass (10¹² kg)", row => row.mass && row.mass / 1e12, 2]] : []),
    ["Chirality", row => latest(row).chirality],
    ["Kind", row => inWords(fullest(row).kind)],
    ["Events", row => [...new Set(row.events.map(one => inWords(one.event)))].join(", ") || null],
  ], { choose: row => chooseTrack(row.number), alarming: row => row.events.some(one => one.event === "erupted"), empty: "No tracks." }),
  prominences: table("prominences", prominences.toSorted((a, b) => b.area - a.area), [
    ["Time (UTC)", row => shortTime(frames[row.frame].time).slice(0, 16)],
    ["Position angle (°)", row => row.position_angle, 0],
    ["Height (″)", row => row.height, 0],
    ["Area (arcsec²)", row => row.area, 0],
    ["Track", row => row.track || null, 0],
  ], { choose: row => go({ frame: row.frame, track: row.track || null, event: null }), empty: "No prominences." }),
  inputs: table("inputs", [...STATUS_ORDER.flatMap(status => inputs.filter(one => one.status === status)), ...inputs.filter(one => one.status === "ok" && turnOf(one))], [
    ["Status", row => (row.status === "ok" ? "turned" : row.status)], ["File", row => row.file], ["Reason", row => row.reason || turnOf(row)],
  ], { choose: row => row.frame >= 0 && go({ frame: row.frame }), alarming: row => row.status === "failed", empty: "None: every input is sound." }),
};
const overview = element("div", { id: "overview" });
const titles = { events: "Events", tracks: "Tracks", prominences: "Prominences", inputs: "Problems", overview: "Overview" };
const tabs = Object.fromEntries(Object.entries(titles).map(([tab, title]) =>
  [tab, element("button", { onclick: () => go({ tab }) }, lists[tab] ? `${title} (${lists[tab].count.toLocaleString("en")})` : title)]));
tabs.overview.hidden = true;
if (frames.length && daysOf(frames.at(-1).time) - daysOf(frames[0].time) >= data.overview_days) {
  for (const [name, alt] of [["butterfly", "The butterfly diagram"], ["synoptic", "A synoptic map"]]) {
    overview.append(element("img", { src: `views/${name}.png`, alt, onload: () => (tabs.overview.hidden = false) }));
  }
}
byId("tabs").append(...Object.values(tabs));
byId("lists").append(...Object.values(lists).map(list => list.holder), overview);

// An event always opens on the first frame that shows it.
const stateOf = event => ({ event, track: event.track, frame: frameAt(event.time) });
const showFrame = frame => go({ frame });

// Stays on the present frame if the track is in it, and else goes to where the track is largest.
function chooseTrack(number) {
  const { history, fullest } = tracks.get(number);
  go({ track: number, event: null, frame: history.some(one => one.frame === state.frame) ? state.frame : fullest.frame });
}

function play(isOn) {
  clearInterval(timer);
  timer = isOn ? setInterval(() => update({ frame: (state.frame + 1) % frames.length }), 400) : null;
  byId("play").textContent = isOn ? "Pause" : "Play";
}

function go(changes) {
  play(false);
  update(changes);
}

function update(changes, isAll = false) {
  const before = { ...state }, { tab, track, event } = Object.assign(state, changes);
  const isNew = key => isAll || before[key] !== state[key];
  const address = Object.entries({ ...state, event: event && keyOf(event) }).filter(([, value]) => value !== null);
  history.replaceState(null, "", `#${new URLSearchParams(address)}`);
  if (isNew("tab")) {
    for (const [name, button] of Object.entries(tabs)) {
      button.ariaPressed = name === tab;
      (lists[name]?.holder ?? overview).hidden = name !== tab;
    }
    byId("detail").hidden = byId("filter").hidden = tab === "overview";
    byId("filter").value = "";
    lists[tab]?.filter("");
    lists[tab]?.reveal();
  }
  if (!frames.length) return;
  if (isNew("event")) showEvent(event);
  if (isNew("track") || before.tab === "overview") showTrack(tracks.get(track));
  if (isNew("frame") || isNew("track")) showDisk(frames[state.frame], tracks.get(track));
}

async function showEvent(event) {
  lists.events.mark(event);
  byId("event").replaceChildren();
  const parts = event ? await beforeAndAfter(event, showFrame) : [];
  if (state.event === event) byId("event").replaceChildren(...parts);
}

function showTrack(track) {
  lists.tracks.mark(track);
  charts.forEach(chart => chart.destroy());
  charts = track && !byId("detail").hidden ? chartsOf(track, byId("history"), () => state.frame, showFrame) : [];
  const [first, last] = [0, -1].map(end => track && shortTime(frames[track.history.at(end).frame].time).slice(0, 16));
  byId("track-title").replaceChildren(...(track ? [`Track ${track.number} `, element("small", {}, `seen from ${first} to ${last}`)] : []));
}

async function showDisk(frame, track) {
  byId("slider").value = frame.frame;
  byId("picture").setAttribute("href", (byId("full-size").href = `pictures/${frame.stem}.jpg`));
  const above = frame.sky === "clear" ? counted(frame.prominences.length, "prominence") : frame.sky && `sky ${frame.sky}`;
  const facts = [`Frame ${frame.frame} (0 to ${frames.length - 1})`, frame.instrument, counted(frame.filaments, "filament"), above, frame.file];
  byId("caption").textContent = facts.filter(Boolean).join(" · ");
  byId("warning").textContent = frame.reason ? `Suspect, and kept out of the tracks: ${frame.reason}` : turnOf(frame);
  byId("numbers").replaceChildren(...(track ? numbersOf(track, frame) : []));
  charts.forEach(chart => chart.redraw(false));
  // Cleared first, or the last close-up would stand under the new title while this one loads.
  for (const id of ["boxes", "close-up"]) byId(id).replaceChildren();
  const views = await viewsOf(frame);
  if (frames[state.frame] !== frame || tracks.get(state.track) !== track) return;
  if (!views) return byId("close-up").replaceChildren(element("p", { className: "empty" }, "The folder views must lie beside this page."));
  byId("boxes").replaceChildren(...boxesOf(views, track?.number, chooseTrack));
  byId("grid").setAttribute("d", byId("grid-shown").checked ? gridOf(views) : "");
  byId("close-up").replaceChildren(...(views.tracks[track?.number] ? closeUp(views.tracks[track.number]) : []));
}

function openAddress() {
  const asked = new URLSearchParams(location.hash.slice(1)), number = key => (asked.has(key) ? +asked.get(key) : null);
  const track = tracks.get(number("track")), event = track?.events.find(one => keyOf(one) === asked.get("event")) ?? null;
  const frame = frames[number("frame")]?.frame ?? track?.fullest.frame ?? 0;
  const start = byWeight.length ? stateOf(byWeight[0]) : { track: byArea[0]?.number ?? null, frame: byArea[0]?.fullest.frame ?? 0 };
  const tab = Object.hasOwn(tabs, asked.get("tab")) ? asked.get("tab") : events.length ? "events" : tracks.size ? "tracks" : "inputs";
  update({ tab, ...(asked.has("frame") || track ? { frame, track: track?.number ?? null, event } : start) }, true);
}

const counts = STATUS_ORDER.map(status => [inputs.filter(input => input.status === status).length, status]);
byId("summary").textContent = [
  counted(frames.length, "frame"),
  ...(frames.length ? [`${shortTime(frames[0].time).slice(0, 16)} to ${shortTime(frames.at(-1).time).slice(0, 16)} UTC`] : []),
  ...counts.filter(([count]) => count).map(pair => pair.join(" ")),
].join(" · ");
const zoom = zoomable(byId("disk")), step = by => frames.length && showFrame((state.frame + by + frames.length) % frames.length);
byId("viewer").hidden = !frames.length;
byId("slider").max = frames.length - 1;
byId("slider").oninput = event => showFrame(+event.target.value);
byId("filter").oninput = event => lists[state.tab].filter(event.target.value);
byId("grid-shown").onchange = () => showDisk(frames[state.frame], tracks.get(state.track));
const clicks = { previous: () => step(-1), next: () => step(1), play: () => play(!timer), "zoom-in": () => zoom(1.5), "zoom-out": () => zoom(1 / 1.5) };
for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
document.addEventListener("keydown", event => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.target.matches("#slider, #filter") && !event.altKey && !event.metaKey) step(by);
});
addEventListener("hashchange", openAddress);
addEventListener("resize", () => charts.forEach(chart => chart.setSize({ width: chart.root.parentElement.clientWidth, height: chart.height })));
openAddress();
