// Asking the server.

export const RETRY_MS = 2000;
const TIMEOUT_MS = 30000;
// After a slow answer the server is left alone for this many times as long as it took.
const REST = 2;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function get(path, signal) {
  let response, body;
  try {
    // Without the user name and password that the page's own URL may hold, which fetch refuses.
    const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
    response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)].filter(Boolean)) });
    body = await response.json();
  } catch {
    throw new Error(response?.status === 500 ? "The dashboard’s server failed with error 500; its log says why." : "The dashboard’s server does not answer.");
  }
  if (!response.ok) throw Object.assign(new Error(body.detail), { mistake: response.status === 400 });
  return body;
}

/**
 * For an answer that may be slow, and that nothing waits for. `keepUp` is called with each poll, and
 * asks again if the query or the store's version has changed, one request at a time. `answerTo` gives
 * the newest answer to a query, with its `data`, a `mistake` or a `failure`.
 */
export function inBackground(path, onAnswer) {
  let answer;
  let running = false;
  let restUntil = 0;
  return {
    answerTo: (query) => (answer?.query === query ? answer : undefined),
    async keepUp(query, version) {
      const same = answer?.query === query;
      if (query === null || running || (same && (answer.version === version || performance.now() < restUntil))) return;
      const began = performance.now();
      running = true;
      try {
        answer = { query, version, data: await get(`${path}?${query}`) };
      } catch (error) {
        answer = error.mistake ? { query, version, mistake: error.message } : { query, failure: error.message };
      }
      running = false;
      restUntil = performance.now() + Math.max(REST * (performance.now() - began), answer.failure ? RETRY_MS : 0);
      onAnswer();
    },
  };
}
