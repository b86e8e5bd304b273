// The browser's half of components/view.py. It keeps the address and what was typed, asks the server to draw a view
// after each click or edit, and changes only what differs, so that the focus and the scroll position stay.
//
// Templates ask for behaviour with attributes:
//   name="x"            a field; name="@x" is a parameter of the address
//   <button name value> sets that field, and data-clears="x" takes a field back to its default
//   data-action         on a button, a form, a select or a file input: calls that method of the view
//   data-pending        on a part that is still being read: what it shows now stays until then
//   data-key            on a button with an action or on a field: that key calls the action or focuses the field
//   data-home           where Escape takes the focus from such a field
//   data-copy           copies the text of the element with that id
//   data-unkept         in a field that may be given a secret: what is typed there is not kept for the next visit
window.tuneboard = (() => {
  const TABS = ["train", "datasets", "runs", "models"];
  const DRAFT = "tuneboard-form";
  const TYPING_PAUSE_MS = 150, RETRY_MS = 1500;
  const views = {};
  const typed = { train: JSON.parse(localStorage.getItem(DRAFT) ?? "{}") };
  const pageId = (sessionStorage.tuneboardPage ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
  let language = "", notesOnArrival = null, hasInteracted = false;

  const unkept = new Set();
  function keepDraft() {
    localStorage.setItem(DRAFT, JSON.stringify(typed.train, (name, value) => (unkept.has(name) ? undefined : value)));
  }

  function currentAddress() {
    const [tab, query = ""] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
    return TABS.includes(tab) ? { tab, query } : { tab: TABS[0], query: "" };
  }

  function followAddress() {
    const { tab, query } = currentAddress();
    const button = document.getElementById(`${tab}-tab-button`);
    if (button?.ariaSelected === "false") button.click();
    views[tab]?.open(query);
  }

  class View {
    constructor(name, gradio) {
      Object.assign(this, { name, gradio, query: "", notes: [], shown: "", typing: "", list: null });
      // The fields that were edited while a request was on its way, which its reply must not overwrite.
      this.edited = new Set();
      this.waiting = [];
      this.root = gradio.element.appendChild(document.createElement("div"));
      this.root.className = "tb";
      for (const type of ["click", "input", "change", "submit", "keydown", "focusout", "mousedown"]) {
        this.root.addEventListener(type, (event) => this[`on_${type}`](event));
      }
    }

    get isOpen() {
      return !TABS.includes(this.name) || currentAddress().tab === this.name;
    }

    open(query) {
      if (query !== this.query) {
        // What was typed belongs to the run or dataset that was shown. The form alone is kept.
        if (this.name !== "train") typed[this.name] = {};
        this.notes = [];
      }
      Object.assign(this, { query, notes: notesOnArrival ?? this.notes, arrived: true });
      notesOnArrival = null;
      this.ask();
    }

    set(name, value) {
      this.edited.add(name);
      this.notes = this.notes.filter((note) => note.tone !== "error");
      if (name.startsWith("@")) {
        this.setParam("page", null); // Any other choice leads to other rows.
        this.setParam(name.slice(1), value);
      } else {
        const fields = (typed[this.name] ??= {});
        value === null ? delete fields[name] : (fields[name] = value);
        keepDraft();
      }
    }

    setParam(name, value) {
      const params = new URLSearchParams(this.query);
      value === null ? params.delete(name) : params.set(name, value);
      this.query = String(params).replaceAll("%2F", "/");
      if (this.isOpen) history.replaceState(null, "", `#/${this.name}?${this.query}`);
    }

    // Requests go one at a time. Those that only redraw are merged.
    async ask(request = {}) {
      clearTimeout(this.timer);
      if (request.action || !this.waiting.length) this.waiting.push(request);
      if (this.busy) return;
      this.busy = true;
      while (this.waiting.length) await this.send(this.waiting.shift());
      this.busy = false;
    }

    askIn(milliseconds) {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.isOpen && !document.hidden && this.ask(), milliseconds);
    }

    async send({ action = "", argument = "", control }) {
      const query = this.query, params = {}, before = structuredClone(typed);
      for (const [name, value] of new URLSearchParams(query)) (params[name] ??= []).push(value);
      this.edited.clear();
      this.root.toggleAttribute("data-waiting", Boolean(action || this.arrived));
      const reply = await this.gradio.server.answer({
        page_id: pageId, language, params, typed: before, action, argument, notes: this.notes, shown: this.shown,
        typing: this.typing, open_list: this.list?.field.name ?? "", list_filter: this.list?.filter ?? "",
      }).catch(() => null);
      this.root.removeAttribute("data-waiting");
      if (!this.waiting.some((next) => next.control === control)) control?.removeAttribute("aria-busy");
      document.body.classList.toggle("tb-offline", !reply?.typed);
      if (!reply?.typed) return this.askIn(RETRY_MS);

      this.takeFields(before, reply.typed);
      if (action === "choose_language" || !language) setLanguage(reply.language, action);
      if (action && this !== views.active) views.active?.ask();
      if (action && this === views.active) views[currentAddress().tab]?.ask();
      if (reply.download) Object.assign(document.createElement("a"), { href: reply.download, download: "" }).click();
      if (reply.go_to) return this.goTo(reply.go_to, reply.notes);
      if (query !== this.query) return;
      for (const [name, [value]] of Object.entries(reply.params)) if (!(name in params)) this.setParam(name, value);
      if (action || !this.edited.size) this.notes = reply.notes;
      this.shown = reply.shown;
      this.draw(reply.html);
      if (reply.again_in && !this.edited.size) this.askIn(1000 * reply.again_in);
    }

    takeFields(before, after) {
      for (const [view, fields] of Object.entries(after)) {
        for (const name of new Set([...Object.keys(before[view] ?? {}), ...Object.keys(fields)])) {
          if (fields[name] === before[view]?.[name] || (view === this.name && this.edited.has(name))) continue;
          name in fields ? ((typed[view] ??= {})[name] = fields[name]) : delete typed[view]?.[name];
          keepDraft();
        }
      }
    }

    goTo(address, notes) {
      notesOnArrival = notes;
      if (location.hash === address) followAddress();
      else location.hash = address;
    }

    draw(html) {
      const focusPath = [];
      for (let node = document.activeElement; this.root.contains(node); node = node.parentElement) focusPath.push(node);
      const known = new Set(this.root.querySelectorAll("[data-focus]"));
      if (html !== null) patch(this.root, Object.assign(document.createElement("template"), { innerHTML: html }).content);
      for (const field of this.root.querySelectorAll("input[name], textarea[name], select:not([aria-busy])")) {
        if (!this.edited.has(field.name) && !field.closest("[data-pending]")) showDefault(field);
      }
      this.markOption();

      const offered = [...this.root.querySelectorAll("[data-focus]")].find((node) => !known.has(node));
      const focused = document.activeElement;
      const isLost = focused === document.body || focused.disabled || !focused.checkVisibility();
      if (offered) offered.focus();
      else if (isLost && (focusPath.length || (this.arrived && hasInteracted))) {
        // From what is left around a button that has gone or is disabled, Tab finds the buttons that replace it.
        const nearest = focusPath.slice(1).find((node) => node.isConnected) ?? this.root;
        nearest.tabIndex = -1;
        nearest.focus({ preventScroll: true });
      }
      const title = this.root.querySelector("h2")?.textContent;
      if (this.arrived && title !== this.title) scrollTo(0, 0);
      Object.assign(this, { arrived: false, title });
    }

    act(control, action, argument) {
      // A second click repeats the first, but a second choice replaces it.
      if (control.ariaBusy && control.matches("button, form")) return;
      control.ariaBusy = "true";
      this.ask({ action, argument, control });
    }

    on_click({ target }) {
      const option = target.closest("[role=option]"), button = target.closest("button");
      if (option) return this.choose(option);
      if (target.role === "combobox") return this.openList(target, "");
      if (!button || button.type === "submit") return;
      const { action, clears, copy, picksFile, addsTo } = button.dataset;
      if (copy) return copyText(button, document.getElementById(copy));
      if (picksFile) return document.getElementById(picksFile).click();
      if (addsTo) return this.addItem(document.getElementById(addsTo));
      if (action) return this.act(button, action, button.value);
      if (button.name) this.set(button.name, button.value);
      for (const name of clears?.split(" ") ?? []) this.set(name, null);
      this.ask();
    }

    on_input({ target }) {
      if (!target.name || target.type === "file") return;
      if (target.closest(".field")?.querySelector("[data-unkept]")) unkept.add(target.name);
      const isText = target.matches("textarea, [type=text], [type=search]");
      this.set(target.name, target.type === "checkbox" ? String(target.checked) : target.value);
      if (target.role === "combobox") {
        this.typing = target.name;
        this.list = { field: target, filter: splitLastItem(target)[1], index: -1 };
      }
      isText ? this.askIn(TYPING_PAUSE_MS) : this.ask();
    }

    async on_change({ target }) {
      const { action, limit } = target.dataset;
      if (!action) return;
      if (target.type !== "file") return this.act(target, action, target.value);
      const button = this.root.querySelector(`[data-picks-file="${target.id}"]`);
      const files = [...target.files];
      target.value = "";
      for (const file of files) {
        button.ariaBusy = "true";
        const stored = file.size <= limit * 2 ** 20 && (await this.gradio.upload(file).catch(() => null));
        const refusal = { key: "page.upload_failed", text: file.name, values: { name: file.name, limit } };
        if (!stored) this.notes = [{ tone: "error", stored: refusal }];
        await this.ask(stored ? { action, argument: stored.path, control: button } : { control: button });
      }
    }

    on_submit(event) {
      event.preventDefault();
      this.closeList();
      // In a form with a field named "dataset", `form.dataset` is that field.
      this.act(event.submitter ?? event.target, event.target.getAttribute("data-action"), event.submitter?.value);
    }

    on_keydown(event) {
      const { target, key } = event;
      if (event.isComposing) return;
      if (key === "Enter" && !event.shiftKey && target.matches("[data-enter-sends]")) {
        event.preventDefault();
        target.form.querySelector("[type=submit]:enabled")?.click();
      }
      this.followShortcut(event);
      if (target.role !== "combobox") return;
      const options = this.root.querySelectorAll("[role=option]");
      if (key === "ArrowDown" || key === "ArrowUp") {
        event.preventDefault();
        if (!this.list) return this.openList(target, "");
        this.list.index = Math.min(Math.max(this.list.index + (key === "ArrowDown" ? 1 : -1), 0), options.length - 1);
        this.markOption()?.scrollIntoView({ block: "nearest" });
      } else if (key === "Enter" || key === "Escape") {
        // Enter keeps what was typed, unless the arrow keys have chosen an option.
        const option = key === "Enter" && options[this.list?.index];
        if (this.list) event.preventDefault();
        option ? this.choose(option) : this.closeList();
      }
    }

    followShortcut(event) {
      const { target, key, code } = event;
      if (key === "Escape" && target.matches("[data-key]")) return target.closest("[data-home]")?.focus();
      if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
      if (key.startsWith("Arrow") && target.matches("pre")) return; // It scrolls.
      // On a keyboard without Latin letters, the key's place stands for its letter.
      const name = (/^[ -~]+$/.test(key) ? key : code.replace(/^(Key|Digit)/, "")).toLowerCase();
      const control = [...this.root.querySelectorAll("[data-key]")].find((each) => each.dataset.key.toLowerCase() === name);
      if (!control) return;
      event.preventDefault();
      if (event.repeat && !key.startsWith("Arrow")) return; // A key that is held down must not decide row after row.
      // Presses queue up, and the server knows which row is current by then, so a disabled button is asked too.
      if (control.dataset.action) return this.ask({ action: control.dataset.action, argument: control.value });
      control.focus();
      control.select();
    }

    on_focusout({ target }) {
      if (target.role === "combobox") this.closeList();
    }

    on_mousedown(event) {
      if (event.target.closest(".options")) event.preventDefault(); // The field keeps the focus.
    }

    openList(field, filter) {
      this.list = { field, filter, index: -1 };
      this.ask();
    }

    closeList() {
      if (!this.list && !this.typing) return;
      this.root.querySelector(".options")?.setAttribute("hidden", "");
      Object.assign(this, { list: null, typing: "", shown: "" });
      this.ask();
    }

    markOption() {
      const options = [...this.root.querySelectorAll("[role=option]")], marked = options[this.list?.index];
      for (const option of options) option.ariaSelected = String(option === marked);
      if (marked) this.list.field.setAttribute("aria-activedescendant", marked.id);
      return marked;
    }

    choose(option) {
      if (!this.list) return;
      const { field } = this.list;
      field.value = splitLastItem(field)[0] + option.dataset.value;
      this.set(field.name, field.value);
      this.closeList();
    }

    addItem(field) {
      field.value = field.value.replace(/[\s,]*$/, field.value.trim() ? ", " : "");
      this.set(field.name, field.value);
      field.focus();
      this.openList(field, "");
    }
  }

  // Return what comes before the item that is being typed, and that item. A bar starts the next value of a sweep.
  function splitLastItem(field) {
    const [, before = "", item] = field.value.match("several" in field.dataset ? /^(.*[,|]\s*)?(.*)$/s : /^(.*\|\s*)?(.*)$/s);
    return [before, item];
  }

  // Make a field show what the server drew. Its attributes alone do not, once the user has touched it.
  function showDefault(field) {
    if (field.type === "checkbox" || field.type === "radio") field.checked = field.defaultChecked;
    else if (field.options) field.selectedIndex = [...field.options].findIndex((option) => option.defaultSelected);
    else if (field.value !== field.defaultValue) field.value = field.defaultValue;
  }

  // Change the children of `shown` into those of `wanted`, without moving or replacing the one that has the focus.
  function patch(shown, wanted) {
    const identity = (node) => `${node.nodeName} ${node.id || node.getAttribute?.("class") || ""}`;
    let next = shown.firstChild;
    for (const node of [...wanted.childNodes]) {
      let match = next;
      while (match && identity(match) !== identity(node)) {
        const mayPass = node.nodeType === Node.ELEMENT_NODE && (node.id || !match.contains(document.activeElement));
        match = mayPass ? match.nextSibling : null;
      }
      if (!match) {
        shown.insertBefore(node, next);
        continue;
      }
      while (next !== match) next = removed(next);
      next = match.nextSibling;
      if (match.isEqualNode(node)) continue;
      if (node.nodeType !== Node.ELEMENT_NODE) {
        match.nodeValue = node.nodeValue;
        continue;
      }
      if (node.hasAttribute("data-pending")) {
        match.toggleAttribute("data-pending", true);
        continue;
      }
      for (const name of match.getAttributeNames()) {
        if (!node.hasAttribute(name) && !["open", "tabindex", "aria-busy"].includes(name)) match.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) if (match.getAttribute(name) !== value) match.setAttribute(name, value);
      patch(match, node);
    }
    while (next) next = removed(next);
  }

  // Remove the node, and return the one after it.
  function removed(node) {
    const after = node.nextSibling;
    node.remove();
    return after;
  }

  // The clipboard API is missing over plain HTTP to another machine, where the text is left selected.
  async function copyText(button, source) {
    getSelection().selectAllChildren(source);
    await navigator.clipboard?.writeText(source.textContent);
    button.toggleAttribute("data-copied", Boolean(navigator.clipboard));
  }

  function setLanguage(code, isChosen) {
    language = code;
    document.documentElement.lang = code;
    views.header?.gradio.trigger("select", { language });
    if (isChosen) for (const view of Object.values(views)) if (view.isOpen) view.ask();
  }

  addEventListener("keydown", () => (hasInteracted = true), true);
  addEventListener("hashchange", followAddress);
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== DRAFT) return;
    typed.train = JSON.parse(newValue ?? "{}"); // Another window has changed the form.
    if (views.train?.isOpen) views.train.ask();
  });
  addEventListener("visibilitychange", () => {
    if (!document.hidden) for (const view of Object.values(views)) if (view.isOpen) view.ask();
  });
  // A tab opens where it was left, and a click on the open tab leads back to its start.
  addEventListener("click", ({ target }) => {
    const tab = target.closest?.("#tabs [data-tab-id]")?.dataset.tabId;
    if (!tab || (currentAddress().tab === tab && target.ariaSelected === "false")) return; // It follows the address.
    const query = currentAddress().tab === tab ? "" : views[tab]?.query;
    location.hash = query ? `#/${tab}?${query}` : `#/${tab}`;
  }, true);

  return {
    mount(name, gradio) {
      const view = (views[name] = new View(name, gradio));
      // Gradio mounts a tab when it is first opened, and opens the first one whatever the address says.
      TABS.includes(name) ? followAddress() : view.ask();
    },
  };
})();
