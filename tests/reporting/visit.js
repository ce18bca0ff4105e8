// Uses page.html in a frame, and leaves what it saw in the title.
const frame = document.querySelector("iframe");
const loaded = (act) => new Promise((done) => { frame.onload = () => setTimeout(done, 50); act(); });
const one = (selector) => frame.contentDocument.querySelector(selector);
const all = (selector, root = frame.contentDocument) => [...root.querySelectorAll(selector)].filter((each) => each.checkVisibility());
const texts = (selector, root) => all(selector, root).map((each) => each.textContent);
const box = (element) => element.getBoundingClientRect();
const boards = () => texts(".board h3").map((title) => title.split(",")[0]);
const isAtTop = (element) => Math.abs(box(element).top - box(one("header")).bottom) < 2;

function set(name, value) {
  const control = one(`[name=${name}]`);
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  return texts(".board .main th[scope=row]").sort();
}

async function use() {
  const seen = { first: one("section").className, scripts: frame.contentDocument.scripts.length };
  seen.contents = all("section").every((section) => all(`nav a[href="#${section.id}"]`).length === 1);
  const board = all(".board").find((section) => section.textContent.includes("5-way"));
  const click = (name) => {
    all("button", board).findLast((button) => button.textContent === name).click();
    return texts("th[scope=row]", board);
  };
  Object.assign(seen, { down: click("5-shot"), up: click("5-shot"), wall: click("train") });
  click("maml");
  seen.about = one("dialog dd").innerText;
  seen.command = one("dialog pre").innerText;
  one("dialog button").click();
  Object.assign(seen, { name: set("method", "PN"), wildcard: set("method", "p?*"), group: set("method", "meta, =1") });
  set("method", "");
  seen.hostile = set("dataset", "a_b & 100%");
  set("dataset", "omniglot");
  Object.assign(seen, { omniglot: boards(), published: texts("aside h4"), scrolled: isAtTop(all("section")[0]) });
  await loaded(() => frame.contentWindow.location.reload());
  seen.reloaded = boards();
  set("protocol", "lowshot");
  seen.nothing = all("#nothing").length === 1;
  await loaded(() => { frame.src = `page.html#${board.id}`; });
  seen.linked = isAtTop(one(`#${board.id}`));
  return seen;
}

async function phone() {
  one(".charts").open = true;
  const scroller = one(".board .scroll");
  scroller.scrollTo(300, 300);
  const moved = scroller.scrollLeft === 300 && scroller.scrollTop === 300;
  const sizes = all(".panels text").filter((text) => text.textContent).map((text) => box(text).height);
  return {
    overflows: frame.contentDocument.documentElement.scrollWidth > 390,
    headings: moved && Math.abs(box(one(".board thead")).top - box(scroller).top) < 4,
    methods: moved && Math.abs(box(one(".board th[scope=row]")).left - box(scroller).left) < 2,
    legible: sizes.length > 50 && Math.min(...sizes) >= 11,
  };
}

async function report(visit) {
  await loaded(() => { frame.src = "page.html"; });
  document.title = JSON.stringify(await visit().catch(String));
}
