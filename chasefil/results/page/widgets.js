// Elements and tables. Text goes in as text nodes only, as file names and headers may hold anything.

const byId = id => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shortTime = time => time.slice(0, 19).replace("T", " ");
const inWords = name => name?.replaceAll("_", " ") ?? null;
const fixed = (value, digits = 0) => value?.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−") ?? "";

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A column is [heading, row => value, digits if it holds numbers]. Only the rows near the scroll position exist, as an
// archive has tens of thousands. The whole table is one tab stop.
function table(id, all, columns, { choose, alarming = () => false, empty }) {
  const PAGE = 150, body = element("tbody"), note = element("p", { className: "empty" });
  const texts = row => columns.map(([, value, digits]) => (digits === undefined ? value(row) ?? "" : fixed(value(row), digits)));
  const searched = new Map();
  let rows = all, words = [], first = 0, chosen = null;

  const line = row => {
    const cells = texts(row).map((text, n) => element("td", { className: columns[n][2] === undefined ? "" : "number" }, text));
    return element("tr", { className: alarming(row) ? "alarm" : "", ariaSelected: row === chosen, onclick: () => pick(row) }, ...cells);
  };
  const showFrom = start => {
    body.replaceChildren(...rows.slice((first = start), start + PAGE).map(line));
    note.textContent = rows.length ? "" : all.length ? "Nothing matches the filter." : empty;
    note.hidden = rows.length > 0;
    holder.scrollTop = 0;
  };
  const filter = text => {
    words = text?.toLowerCase().split(/\s+/).filter(Boolean) ?? words;
    const textOf = row => searched.get(row) ?? searched.set(row, ` ${texts(row).join(" ").toLowerCase()} `).get(row);
    // A bare number is a whole word, so that 12 finds track 12 and not every year.
    rows = all.filter(row => words.every(word => textOf(row).includes(/^\d+$/.test(word) ? ` ${word} ` : word)));
    showFrom(0);
  };
  const sort = index => {
    const [, value, digits] = columns[index], was = headings[index].ariaSort;
    const sign = was === "descending" || (!was && digits === undefined) ? 1 : -1;
    headings.forEach((heading, n) => (heading.ariaSort = n !== index ? null : sign > 0 ? "ascending" : "descending"));
    const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
    all = all.toSorted((a, b) => order(value(a) ?? null, value(b) ?? null));
    filter();
  };
  const mark = row => {
    const place = rows.indexOf((chosen = row));
    if (place >= 0 && !body.rows[place - first]) showFrom(Math.max(place - PAGE / 2, 0));
    [...body.rows].forEach((one, n) => (one.ariaSelected = n === place - first));
    const shown = body.rows[place - first];
    if (!shown) return;
    // Not scrollIntoView, which would move the page too.
    const highest = shown.offsetTop - body.offsetTop, lowest = shown.offsetTop + shown.offsetHeight - holder.clientHeight;
    holder.scrollTop = Math.min(Math.max(holder.scrollTop, lowest), highest);
  };
  const pick = row => {
    mark(row);
    choose(row);
  };

  const headings = columns.map(([name, , digits], index) =>
    element("th", { className: digits === undefined ? "" : "number", onclick: () => sort(index) }, name.replace(" (", "\n(")));
  const grid = element("table", { role: "grid" }, element("thead", {}, element("tr", {}, ...headings)), body);
  const holder = element("div", { id, className: "table", tabIndex: 0, role: "group", ariaLabel: id }, grid, note);
  holder.addEventListener("scroll", () => {
    const last = first + body.rows.length, height = holder.scrollHeight;
    if (holder.scrollTop + 3 * holder.clientHeight > height) body.append(...rows.slice(last, last + PAGE).map(line));
    else if (first && holder.scrollTop < holder.clientHeight) {
      body.prepend(...rows.slice(Math.max(first - PAGE, 0), first).map(line));
      first = Math.max(first - PAGE, 0);
      holder.scrollTop += holder.scrollHeight - height;
    }
  });
  holder.addEventListener("keydown", event => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const now = rows.indexOf(chosen);
    const next = { ArrowDown: now + 1, ArrowUp: now - 1, Enter: Math.max(now, 0), Home: 0, End: rows.length - 1 }[event.key];
    if (next !== undefined) {
      event.preventDefault();
      if (rows[next]) pick(rows[next]);
    } else if (columns[event.key - 1]) sort(event.key - 1);
  });
  showFrom(0);
  return { holder, filter, mark, count: all.length, reveal: () => mark(chosen) };
}
