// The run, as the page needs it. Each frame is a line that ends in a comma, so that a run can add one.

const stored = JSON.parse(byId("data").textContent), data = stored.rest;
const frames = stored.frames.slice(0, -1), inputs = [...frames, ...data.misses];
const named = names => values => Object.fromEntries(names.map((name, n) => [name, values[n]]));
const sightingOf = named(data.sighting_columns), prominenceOf = named(data.prominence_columns);
const [TRACK, AREA, LENGTH, VELOCITY, MASS] = ["track", "area", "length", "velocity", "mass"].map(name => data.sighting_columns.indexOf(name));
const daysOf = time => Date.parse(`${time}Z`) / 864e5;
const EVENT_ORDER = ["erupted", "disappeared", "formed", "split", "merged", "same_as", "rotated_out", "rotated_in"];

// A track's history has an entry for each frame in which it was seen. Sums are over its pieces.
const tracks = new Map();
let hasVelocity = false;
for (const { frame, sightings } of frames) {
  for (const piece of sightings) {
    const number = piece[TRACK];
    const track = tracks.get(number) ?? tracks.set(number, { number, history: [], longest: 0, fastest: null, mass: null, events: [] }).get(number);
    if (track.history.at(-1)?.frame !== frame) track.history.push({ frame, area: 0, length: 0, mass: null, largest: piece, pieces: 0 });
    const now = track.history.at(-1);
    now.area += piece[AREA];
    now.length += piece[LENGTH];
    now.pieces += 1;
    if (piece[AREA] > now.largest[AREA]) now.largest = piece;
    if (piece[MASS] !== null) track.mass = Math.max(track.mass, (now.mass += piece[MASS]));
    if (Math.abs(piece[VELOCITY]) > Math.abs(track.fastest)) [track.fastest, hasVelocity] = [piece[VELOCITY], true];
    if (!(track.fullest?.area >= now.area)) track.fullest = now;
    track.longest = Math.max(track.longest, now.length);
  }
}
// A corrected mask may have taken away every sighting of a track.
const events = data.events.filter(event => tracks.has(event.track));
for (const event of events) tracks.get(event.track).events.push(event);
const prominences = frames.flatMap(({ frame, prominences }) => prominences.map(values => ({ frame, ...prominenceOf(values) })));

// The first frame at or after a time.
function frameAt(time) {
  let [low, high] = [0, frames.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = frames[middle].time < time ? [middle + 1, high] : [low, middle];
  }
  return low;
}

const eventName = ({ event, other_track: other, confirmed }) =>
  ({ merged: `merged into ${other}`, same_as: `same as ${other}` }[event] ?? inWords(event)) + (confirmed === false ? " (unconfirmed)" : "");

// Format 1, which has no orientation, recorded a turn but did not correct it.
const turnOf = ({ turn, mirrored, orientation }) => (!turn && !mirrored ? "" : orientation
  ? `North was turned by ${turn}°${mirrored ? ", and east mirrored" : ""}. Its positions have been corrected.`
  : `North is turned by ${turn}° against the other frames, so its positions are wrong.`);

// A frame's close-ups come as a script that calls receiveViews: a page on disk may load that, but not JSON.
const received = new Map(), receiveViews = (stem, views) => received.set(stem, views);
function viewsOf({ stem }) {
  if (received.size > 40) received.delete(received.keys().next().value);
  return received.has(stem) ? Promise.resolve(received.get(stem)) : new Promise(resolve => {
    const script = element("script", { src: `views/${stem}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(received.get(stem));
    };
    document.head.append(script);
  });
}
