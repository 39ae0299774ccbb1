import { isUtf8 } from "node:buffer";

export type DecodedText =
  | { readonly text: string; readonly hasByteOrderMark: boolean }
  /** `before` is the text up to the first bad byte. */
  | { readonly problem: string; readonly before: string };

/** Decodes UTF-8 without its byte order mark, or says how the file was saved instead. */
export function decodeText(bytes: Uint8Array): DecodedText {
  const wide = wideEncodingOf(bytes);
  if (wide) return { problem: `the file is in ${wide}; save it as UTF-8`, before: "" };
  const text = new TextDecoder().decode(bytes);
  if (isUtf8(bytes)) return { text, hasByteOrderMark: bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf };

  // A bad byte decodes to U+FFFD, so encoding the text again first differs there.
  const again = Buffer.from(Buffer.from(bytes).toString());
  let at = 0;
  while (at < bytes.length && bytes[at] === again[at]) at++;
  return {
    problem: "the text here is not UTF-8, but perhaps Latin-1 or Windows-1252; save the file as UTF-8",
    before: new TextDecoder().decode(bytes.subarray(0, at), { stream: true }),
  };
}

/** Knows them by the byte order mark, or by the zero bytes around the first characters. */
function wideEncodingOf(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 4)).toString("hex");
  if (/^(fffe0000|0000feff|(?!00)..000000|000000(?!00)..)$/.test(start)) return "UTF-32";
  return /^(fffe|feff|((?!00)..00){2}|(00(?!00)..){2})/.test(start) ? "UTF-16" : undefined;
}
