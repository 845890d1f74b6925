// Tables and charts. Text goes in as text nodes only, as file names and headers may hold anything.

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent ? parent.appendChild(node) : node;
}

// A column is [heading, row => value, digits if it holds numbers]. Rows are added as the table is scrolled, as an
// archive has tens of thousands. Returns a function that marks the rows that pass a test.
function sortableTable(holder, rows, columns, { choose, alarming, empty }) {
  if (!rows.length) {
    holder.append(element("p", { className: "empty" }, empty));
    return () => {};
  }
  const body = element("tbody");
  let isChosen = () => false;
  const cell = (row, [, value, digits]) => {
    const text = digits === undefined ? value(row) : value(row)?.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
    return element("td", { className: digits === undefined ? "" : "number" }, text ?? "");
  };
  const extend = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + 200)) {
      const line = element("tr", { tabIndex: 0, onclick: () => choose(row) }, ...columns.map(one => cell(row, one)));
      line.onkeydown = event => event.key === "Enter" && choose(row);
      line.classList.toggle("alarm", alarming(row));
      line.classList.toggle("chosen", isChosen(row));
      body.append(line);
    }
  };
  const headings = columns.map(([name, value, digits], index) => {
    const onclick = () => {
      const sign = headings[index].ariaSort === "ascending" ? -1 : 1;
      headings.forEach(heading => (heading.ariaSort = null));
      headings[index].ariaSort = sign > 0 ? "ascending" : "descending";
      const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
      rows = rows.toSorted((a, b) => order(value(a), value(b)));
      body.replaceChildren();
      extend();
    };
    return element("th", { className: digits === undefined ? "" : "number" }, element("button", { onclick }, name));
  });
  holder.append(element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body));
  holder.onscroll = () => holder.scrollTop + 3 * holder.clientHeight > holder.scrollHeight && extend();
  extend();
  return test => {
    isChosen = test;
    [...body.rows].forEach((line, index) => line.classList.toggle("chosen", test(rows[index])));
  };
}

function ticks([low, high]) {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(8));
}

// Empty axes. `x` and `y` turn values into the drawing's coordinates, and `box` is the area inside the axes.
function axes(title, [xRange, yRange], [xLabel, yLabel], width, height, right = 14) {
  const box = { x: 54, y: 20, width, height }, bottom = box.y + height;
  const svg = shape(null, "svg", { viewBox: `0 0 ${box.x + width + right} ${bottom + 36}`, role: "img" });
  const x = value => box.x + (width * (value - xRange[0])) / (xRange[1] - xRange[0]);
  const y = value => bottom - (height * (value - yRange[0])) / (yRange[1] - yRange[0]);
  const write = (text, attributes) => shape(svg, "text", { "text-anchor": "middle", ...attributes }, text);
  write(title, { x: box.x + width / 2, y: 13, "font-weight": 600 });
  write(xLabel, { x: box.x + width / 2, y: bottom + 31 });
  write(yLabel, { transform: `translate(11 ${box.y + height / 2}) rotate(-90)` });
  for (const tick of ticks(xRange)) {
    shape(svg, "path", { class: "axis", d: `M${x(tick)} ${bottom}v4` });
    write(tick, { x: x(tick), y: bottom + 15 });
  }
  for (const tick of ticks(yRange)) {
    shape(svg, "path", { class: "axis", d: `M${box.x} ${y(tick)}h-4` });
    write(tick, { x: box.x - 6, y: y(tick) + 4, "text-anchor": "end" });
  }
  shape(svg, "rect", { class: "axis", ...box });
  const line = (points, kind) => shape(svg, "polyline", { class: kind, points: points.map(([a, b]) => [x(a), y(b)]) });
  return { svg, box, x, y, line };
}

function colourBar({ svg, box }, colours, reach, label) {
  const left = box.x + box.width + 6, id = "velocity-colours";
  const gradient = shape(svg, "linearGradient", { id, x1: 0, x2: 0, y1: 1, y2: 0 });
  colours.forEach((rgb, n) => shape(gradient, "stop", { offset: n / (colours.length - 1), "stop-color": `rgb(${rgb})` }));
  shape(svg, "rect", { x: left, y: box.y, width: 9, height: box.height, fill: `url(#${id})` });
  for (const tick of ticks([-reach, reach])) {
    shape(svg, "text", { x: left + 12, y: box.y + (box.height * (1 - tick / reach)) / 2 + 4 }, tick);
  }
  const transform = `translate(${left + 46} ${box.y + box.height / 2}) rotate(-90)`;
  shape(svg, "text", { transform, "text-anchor": "middle" }, label);
}
