// The page of a report. The merit is computed here as in merit.py, so that it follows the weights.

const scenarios = distinct(data.results.map((row) => row.scenario));
const origins = distinct(data.results.map((row) => row.origin)).sort((a, b) => (b === "lwcc") - (a === "lwcc"));
const targets = distinct(data.results.map((row) => row.target));
const AXES = [...METRICS, { column: "cycles_per_byte", axis: "cycles per byte" }, { column: "energy_uj", axis: "energy, µJ" }];
const TABLE_WORDS = { true: "allowed", false: "none", null: "–" };
const STACK_WORDS = { true: "cleared", false: "not cleared", null: "–" };
const weights = { ...data.weights };
const state = { scenario: scenarios[0], form: data.form, origin: "", target: "", query: "", x: "code_bytes", y: "cycles", scope: "best" };
const { choice, search } = controls(state, draw);

const colourOf = (origin) => `var(--series-${origins.indexOf(origin) % 5})`;
const wanted = (row) => (!state.origin || row.origin === state.origin) && matches(row.cipher, state.query);
const lastIfUnknown = (score) => (a, b) => known(score(b)) - known(score(a)) || score(a) - score(b);

function setIndicators(rows) {
  const least = new Map();
  for (const row of rows) {
    for (const { column } of METRICS) {
      const key = `${row.target} ${column}`;
      if (known(row[column])) least.set(key, Math.min(least.get(key) ?? Infinity, Math.max(row[column], 1)));
    }
  }
  for (const row of rows) {
    const terms = METRICS.filter(({ name }) => weights[name]).map(({ name, column }) => {
      const unit = state.form === "relative" ? least.get(`${row.target} ${column}`) : name === "cycles" ? 1 : data.capacities[row.target][name];
      return known(row[column]) && unit ? (weights[name] * row[column]) / unit : null;
    });
    row.indicator = terms.length && terms.every(known) ? terms.reduce((a, b) => a + b) : null;
  }
}

function standingsOf(rows, present) {
  const ciphers = new Map(), counted = present.filter((target) => weights[target]);
  for (const row of [...rows].sort(lastIfUnknown((each) => each.indicator))) {
    const key = JSON.stringify([row.cipher, row.origin, row.clears_stack]);
    if (!ciphers.has(key)) ciphers.set(key, [new Map(), new Map()]);
    const best = ciphers.get(key)[row.tables_allowed ? 1 : 0];
    row.best = !best.has(row.target);
    if (row.best) best.set(row.target, row);
  }
  // If a target has a row with tables and one without, each gets a merit of its own.
  const teams = [...ciphers.values()].flatMap(([plain, tabled]) => {
    const both = [new Map([...tabled, ...plain]), new Map([...plain, ...tabled])];
    return both[0].size < plain.size + tabled.size ? both : both.slice(0, 1);
  }).map((best) => {
    const [{ cipher, origin, clears_stack, tables_allowed }] = best.values();
    const tablesOn = present.filter((target) => best.get(target)?.tables_allowed);
    return { cipher, origin, clears_stack, best, tables: tablesOn.length ? `allowed on ${tablesOn.join(", ")}` : TABLE_WORDS[tables_allowed] };
  });
  const sum = (term) => counted.reduce((total, target) => total + term(target), 0);
  const standings = teams.map((standing) => {
    const score = (target) => standing.best.get(target)?.indicator;
    const complete = counted.length && counted.map(score).every(known);
    return { ...standing, merit: complete ? sum((target) => weights[target] * score(target)) / sum((target) => weights[target]) : null };
  }).sort(lastIfUnknown((standing) => standing.merit));
  standings.forEach((standing, i) => {
    standing.rank = !known(standing.merit) ? null : i && standing.merit === standings[i - 1].merit ? standings[i - 1].rank : i + 1;
  });
  return standings;
}

const textColumn = (name) => ({ title: name, text: true, value: (row) => row[name] });
const figureColumn = (title, name, decimals) => ({ title, decimals, value: (row) => row[name] });
const originKey = (origin) => html("span", {}, html("i", { class: "key", style: `background:${colourOf(origin)}` }), origin);
const originColumn = { ...textColumn("origin"), show: (row) => originKey(row.origin) };
const safeguardColumns = (tables) => (data.results.some((row) => row.tables_allowed !== null || row.clears_stack !== null)
  ? [{ title: "tables", text: true, value: tables }, { title: "stack", text: true, value: (row) => STACK_WORDS[row.clears_stack] }]
  : []);
const rankingTable = sortableTable(byId("ranking"));
const implementationTable = sortableTable(byId("implementations"));

function drawRanking(standings, shown) {
  const best = standings[0].merit;
  const bar = (merit) => html("span", { class: "bar", title: "the best merit ÷ this one" }, merit > 0 && html("i", { style: `width:${(100 * best) / merit}%` }));
  rankingTable([
    figureColumn("rank", "rank"), textColumn("cipher"), originColumn,
    { ...figureColumn("merit", "merit"), show: ({ merit }) => [number(merit, 2), bar(merit)] },
    ...shown.flatMap((target) => METRICS.map(({ title, column }) => ({ group: target, title, value: (standing) => standing.best.get(target)?.[column] }))),
    ...safeguardColumns((standing) => standing.tables),
  ], standings.filter(wanted));
}

function drawPlots(rows, shown) {
  const [x, y] = [state.x, state.y].map((column) => AXES.find((axis) => axis.column === column));
  const describe = (row) => [`${row.cipher}, ${row.origin}`, row.variant, ...METRICS.map(({ title, column }) => `${title}: ${number(row[column])}`)].join("\n");
  fill("plots", shown.map((target) => {
    const marks = rows.filter((row) => row.target === target && known(row[x.column]) && known(row[y.column])).map((row) =>
      ({ x: row[x.column], y: row[y.column], name: row.cipher, colour: colourOf(row.origin), describe: () => describe(row) }));
    // A few results of one's own must not be lost among many published ones.
    const counts = new Map();
    for (const { colour } of marks) counts.set(colour, (counts.get(colour) ?? 0) + 1);
    for (const mark of marks) if (counts.get(mark.colour) <= Math.max(30, marks.length / 10)) mark.strong = true;
    marks.sort((a, b) => counts.get(b.colour) - counts.get(a.colour));
    return html("figure", {}, html("h3", {}, target), scatter(marks, { xTitle: x.axis, yTitle: y.axis, width: 420, height: 330 }));
  }));
}

function draw(changed) {
  const rows = data.results.filter((row) => row.scenario === state.scenario);
  const present = targets.filter((target) => rows.some((row) => row.target === target));
  const shown = present.filter((target) => !state.target || target === state.target);
  const visible = rows.filter((row) => wanted(row) && shown.includes(row.target));
  setIndicators(rows);
  drawRanking(standingsOf(rows, present), shown);
  if (!["weight", "form", "scope"].includes(changed)) drawPlots(visible, shown);
  implementationTable([
    textColumn("cipher"), originColumn, textColumn("target"), textColumn("variant"),
    ...METRICS.map(({ title, column }) => figureColumn(title, column)),
    figureColumn("cycles/B", "cycles_per_byte", 1), figureColumn("combined", "combined"),
    figureColumn("energy µJ", "energy_uj", 2), figureColumn("indicator", "indicator", 2),
    ...safeguardColumns((row) => TABLE_WORDS[row.tables_allowed]),
  ], visible.filter((row) => state.scope === "all" || row[state.scope]));
}

function weightControl(name, title = name) {
  const input = (event) => {
    const value = event.target.valueAsNumber;
    if (!(value >= 0)) return;
    weights[name] = value;
    (event.target === slider ? box : slider).value = value;
    draw("weight");
  };
  const slider = html("input", { type: "range", min: 0, max: 5, step: 0.1, value: weights[name], input, "aria-label": `weight of ${title}` });
  const box = html("input", { type: "number", name: `weight-${name}`, min: 0, step: "any", value: weights[name], input, "aria-label": `weight of ${title}` });
  return html("label", {}, title, slider, box);
}

function drawComparison({ rows, mean_change: means }) {
  const percent = (change) => (known(change) ? `${change < 1 ? "−" : "+"}${number(100 * Math.abs(change - 1), 1)} %` : "–");
  const coloured = (change) => html("span", { class: change > 1 ? "worse" : known(change) && change < 1 ? "better" : null }, percent(change));
  sortableTable(byId("comparison"))([
    ...["scenario", "target", "cipher", "variant"].map(textColumn),
    ...METRICS.flatMap(({ title: group, column }) => [
      { ...figureColumn("before", `${column}_before`), group },
      { ...figureColumn("after", `${column}_after`), group },
      { ...figureColumn("change", `${column}_change`), group, show: (row) => coloured(row[`${column}_change`]) },
    ]),
  ], rows);
  fill("mean-change", "Geometric mean of the changes:", METRICS.map(({ title, column }) => html("span", {}, `${title} `, coloured(means[column]))));
}

const named = (values) => values.map((value) => [value, value]);
const axes = AXES.map(({ column, axis }) => [column, axis]);
fill("filters",
  choice("scenario", "scenario", named(scenarios)),
  choice("target", "target", [["", "all"], ...named(targets)]),
  choice("origin", "origin", [["", "all"], ...named(origins)]),
  search("cipher", "query"),
  choice("merit", "form", [["relative", "relative to the best"], ["capacity", "share of the device's capacity"]]));
fill("weights", html("strong", {}, "Weights"), METRICS.map(({ name, title }) => weightControl(name, title)), targets.length > 1 && targets.map((name) => weightControl(name)));
fill("axes", choice("across", "x", axes), choice("up", "y", axes));
fill("scope", choice("show", "scope", [["best", "each cipher's best"], ["pareto", "the Pareto set of code, RAM and cycles"], ["all", "all"]]));
fill("origins", origins.map(originKey), html("span", {}, html("i", { class: "key line" }), "best on these two axes"));
if (data.comparison) drawComparison(data.comparison);
draw();
