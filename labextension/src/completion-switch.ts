import { Notification } from '@jupyterlab/apputils';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { JSONObject } from '@lumino/coreutils';
import { Widget } from '@lumino/widgets';
import { InlineCompletion } from './completion';
import { element, setText } from './dom';
import { ActiveNotebook } from './model';

const PLUGIN = '@jupyterlab/completer-extension:inline-completer';
const TOOLTIP = 'The chat model suggests code as you type. Tab accepts it.';
const NO_MODEL = 'It starts once a chat model is loaded.';

/** The sidebar's checkbox. It is a view of JupyterLab's own setting, so it lasts and holds for every notebook. */
export class CompletionSwitch extends Widget {
  private _box = element('input');
  private _note = element('p');

  constructor(
    private _completion: InlineCompletion,
    private _active: ActiveNotebook,
    private _settings: ISettingRegistry
  ) {
    super();
    this.addClass('jp-LLM-completion');
    this._box.type = 'checkbox';
    this._box.onchange = () => {
      this._save(this._box.checked).catch((error: unknown) => {
        Notification.error(`The setting was not saved (${String(error)}).`);
        this._showSetting();
      });
    };
    const label = element('label', '', this._box, 'Inline completion');
    label.title = TOOLTIP;
    this._note.setAttribute('aria-live', 'polite');
    this.node.append(label, this._note);
    _completion.changed.connect(this._showSetting, this);
    _active.changed.connect(this._showNote, this);
  }

  private _showSetting(): void {
    this._box.checked = this._completion.isEnabled;
    this._showNote();
  }

  private _showNote(): void {
    const { isEnabled, problem } = this._completion;
    const note = this._active.link?.canChat ? problem : NO_MODEL;
    setText(this._note, isEnabled ? note : '');
  }

  private async _save(enabled: boolean): Promise<void> {
    const { user } = await this._settings.get(PLUGIN, 'providers');
    const providers = (user ?? {}) as Record<string, JSONObject>;
    const { identifier } = this._completion;
    await this._settings.set(PLUGIN, 'providers', {
      ...providers,
      [identifier]: { ...providers[identifier], enabled }
    });
  }
}
