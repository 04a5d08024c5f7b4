// Asking the server.

import { released } from "./pointer.js";

export const UNFINISHED = 422; // the status for a view that needs one more choice
export const NO_ANSWER = "The server doesn't answer. Check that 'parspade explore' and any ssh forwarding still run.";

const address = new URL(location);
let untried = address.searchParams.get("token");

export const token = () => encodeURIComponent(untried ?? localStorage.getItem("token") ?? "");

// The token moves from the address to this origin's storage, so a copied URL doesn't carry it.
// All tabs share that storage, so only a token that the server has accepted goes there.
function keepToken() {
  localStorage.setItem("token", untried);
  untried = null;
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

export async function get(route, parameters = "", signal = null) {
  const headers = { Authorization: `Bearer ${token()}` };
  const [status, text] = await fetch(`api/${route}?${new URLSearchParams(parameters)}`, { headers, signal })
    .then(async (response) => [response.status, await response.text()])
    .catch(() => [0, NO_ANSWER]);
  await released();
  if (status !== 200) throw Object.assign(new Error(text), { status });
  if (untried !== null) keepToken();
  return JSON.parse(text);
}

// Returns a function that asks `route`. One request runs at a time, and of those made meanwhile only
// the last is sent. Aborting wouldn't do: the server would still work through every one.
// So only a request that must `interrupt` aborts the running one. The function's promise is kept
// once the last answer is shown.
export function latest(route, region, show, fail) {
  let waiting = null;
  let running = null;
  let request = null;

  async function run() {
    region.ariaBusy = "true";
    while (waiting !== null) {
      const sent = waiting;
      waiting = null;
      request = new AbortController();
      await get(route, sent, request.signal)
        .then((answer) => show(answer, sent))
        .catch((error) => fail(error, sent));
    }
    running = null;
    region.ariaBusy = "false";
  }

  return (parameters, { interrupt = false } = {}) => {
    if (interrupt) request?.abort();
    waiting = parameters;
    return (running ??= run());
  };
}
