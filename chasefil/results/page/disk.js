// The picture of the disk, in units of its side: zooming, the grid, and the boxes that choose a track.

const RADIANS = Math.PI / 180, MOST_ZOOM = 12;
const toPicture = ({ to_picture: [[zoom, , x], [, , y]] }, west, north) => [x + zoom * west, y - zoom * north];

// A point on the Sun, with whether it faces us.
function fromGlobe(views, longitude, latitude) {
  const [l, b, b0] = [longitude, latitude, views.b0].map(angle => angle * RADIANS);
  const front = Math.cos(b) * Math.cos(l), north = Math.sin(b) * Math.cos(b0) - front * Math.sin(b0);
  const faces = Math.sin(b) * Math.sin(b0) + front * Math.cos(b0) > 0;
  return [...toPicture(views, views.radius * Math.cos(b) * Math.sin(l), views.radius * north), faces];
}

function gridOf(views) {
  const steps = (low, high, step) => Array.from({ length: (high - low) / step + 1 }, (_, n) => low + n * step);
  const lines = [
    ...steps(-75, 75, 15).map(latitude => steps(-180, 180, 3).map(longitude => fromGlobe(views, longitude, latitude))),
    ...steps(-180, 165, 15).map(longitude => steps(-90, 90, 3).map(latitude => fromGlobe(views, longitude, latitude))),
  ];
  return lines.flatMap(line => line.map(([x, y, faces], n) => (faces ? `${line[n - 1]?.[2] ? "L" : "M"}${x} ${y}` : ""))).join("");
}

function boxesOf(views, chosen, choose) {
  const boxes = Object.entries(views.tracks).map(([track, { bounds: [[east, west], [south, north]] }]) => {
    const [[x, y], [right, bottom]] = [toPicture(views, east - 10, north + 10), toPicture(views, west + 10, south - 10)];
    const box = shape("rect", { x, y, width: right - x, height: bottom - y, class: +track === chosen ? "chosen" : "" }, shape("title", {}, `Track ${track}`));
    box.onclick = () => choose(+track);
    return [(right - x) * (bottom - y), box];
  });
  return boxes.sort(([a], [b]) => b - a).map(([, box]) => box); // small boxes lie over large ones
}

// Returns a function that zooms by a factor about a point, which by default is the middle of the view.
function zoomable(svg) {
  const view = svg.viewBox.baseVal, clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const place = (x, y, side) => {
    Object.assign(view, { x: clamp(x, 0, 1 - side), y: clamp(y, 0, 1 - side), width: side, height: side });
    svg.classList.toggle("zoomed", side < 1);
  };
  const zoom = (factor, [x, y] = [view.x + view.width / 2, view.y + view.width / 2]) => {
    const side = clamp(view.width / factor, 1 / MOST_ZOOM, 1), kept = side / view.width;
    place(x - (x - view.x) * kept, y - (y - view.y) * kept, side);
  };
  const pointed = event => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [x, y];
  };
  svg.addEventListener("wheel", event => {
    if (event.deltaY > 0 && view.width === 1) return; // the page scrolls on
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, pointed(event));
  }, { passive: false });
  svg.addEventListener("dblclick", event => zoom(2, pointed(event)));
  svg.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    const scale = view.width / svg.clientWidth;
    if (buttons) place(view.x - movementX * scale, view.y - movementY * scale, view.width);
  });
  return zoom;
}
