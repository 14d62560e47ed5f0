import {
  CompletionHandler,
  IInlineCompletionContext,
  IInlineCompletionItem,
  IInlineCompletionList,
  IInlineCompletionProvider
} from '@jupyterlab/completer';
import { JSONValue } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { llmIcon } from './icon';
import { ActiveNotebook } from './model';
import { Suggestion } from './suggestion';

const GHOST = '.jp-GhostText:not([class*=Spacer], :empty)';

/** Gives JupyterLab's inline completer the suggestions of the active notebook's model. */
export class InlineCompletion implements IInlineCompletionProvider {
  readonly identifier = 'jupyter-llm';
  readonly name = 'jupyter-llm';
  readonly icon = llmIcon;
  /** A large model on a CPU takes long over the first request. `Suggestion` debounces by itself. */
  readonly schema = {
    default: { enabled: false, autoFillInMiddle: true, timeout: 120_000 }
  };
  readonly changed = new Signal<this, void>(this);
  isEnabled = false;
  /** Why the last request failed. */
  problem = '';
  private _last: Suggestion | null = null;

  constructor(private _active: ActiveNotebook) {}

  configure(settings: Record<string, JSONValue>): void {
    this.isEnabled = settings.enabled === true;
    this._last?.cancel();
    this._report('');
  }

  async fetch(
    request: CompletionHandler.IRequest,
    { widget }: IInlineCompletionContext
  ): Promise<IInlineCompletionList> {
    this._last?.cancel();
    const { link, notebook } = this._active;
    const cell = notebook?.content.activeCell;
    const isInCode = widget === notebook && cell?.model.type === 'code';
    if (!this.isEnabled || !link?.canChat || !isInCode || !cell.editor) {
      return { items: [] };
    }
    freeTabKey(cell.editor.host);
    const { widgets, activeCellIndex } = notebook.content;
    const suggestion = new Suggestion(link, cell.editor, {
      above: widgets.slice(0, activeCellIndex).map(({ model }) => ({
        type: model.type,
        source: model.sharedModel.getSource()
      })),
      before: request.text.slice(0, request.offset),
      after: request.text.slice(request.offset)
    });
    this._last = suggestion;
    await suggestion.next();
    const { text, problem, isWhole } = suggestion;
    if (text || problem) {
      this._report(problem);
    }
    const item = { insertText: text, isIncomplete: !isWhole, token: 'last' };
    return { items: text ? [item] : [] };
  }

  async *stream(): AsyncGenerator<{ response: IInlineCompletionItem }> {
    const suggestion = this._last;
    while (await suggestion?.next()) {
      yield { response: { insertText: suggestion!.text } };
    }
  }

  private _report(problem: string): void {
    this.problem = problem;
    this.changed.emit();
  }
}

/** JupyterLab keeps Tab for a suggestion even after a key has dismissed it, and so blocks the usual completer. */
function freeTabKey(editor: HTMLElement): void {
  window.setTimeout(() => {
    if (!editor.querySelector(GHOST)) {
      editor.classList.remove('jp-mod-inline-completer-active');
    }
  });
}
