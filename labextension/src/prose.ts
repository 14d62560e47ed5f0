import { StreamLanguage } from '@codemirror/language';
import { Compartment, EditorState, Extension, Prec } from '@codemirror/state';
import { EditorView } from '@codemirror/view';

const OPENS_PROSE = /^\s*%%llm(_tokens|_embed)?(\s|$)/;
const FIELD = /^\{[\p{L}_][\p{L}\p{N}_ ]*([.[:!][^{}\s]*)?\}/u;

/** The magic's line has flags and quoted values. Below it, only fields stand out. */
const language = StreamLanguage.define<{ isBody: boolean }>({
  name: 'llm-prompt',
  startState: () => ({ isBody: false }),
  token(stream, state) {
    let style: string | null = null;
    if (stream.match(FIELD)) {
      style = 'propertyName';
    } else if (state.isBody) {
      stream.match(/^.[^{]*/s);
    } else if (stream.match(/^%%\w+/)) {
      style = 'keyword';
    } else if (stream.match(/^--?[a-z][\w-]*/)) {
      style = 'meta';
    } else if (stream.match(/^"[^"]*"|^'[^']*'/)) {
      style = 'string';
    } else {
      stream.match(/^\s+|^\S+/);
    }
    state.isBody ||= stream.eol() && stream.string.trim() !== '';
    return style;
  },
  // An apostrophe opens no string here.
  languageData: { closeBrackets: { brackets: ['{', '(', '['] } }
});

/** For a cell's editor: while it begins with `%%llm`, it is prose and not Python. */
export function proseCells(source: string): Extension {
  const compartment = new Compartment();
  const prose = [language, EditorView.lineWrapping];
  const none: Extension = [];
  const wanted = (text: string) => (OPENS_PROSE.test(text) ? prose : none);
  return [
    Prec.highest(compartment.of(wanted(source))),
    EditorState.transactionExtender.of(change => {
      const next =
        change.docChanged && wanted(change.newDoc.sliceString(0, 99));
      return next && next !== compartment.get(change.startState)
        ? { effects: compartment.reconfigure(next) }
        : null;
    })
  ];
}
