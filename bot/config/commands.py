from bot.config.values import Section


class CommandSettings(Section):
    pass
